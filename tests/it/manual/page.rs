//! Doing what a page says.
//!
//! A block that starts with a comment such as `# web/secret.yaml` is that file. In a `console` block, a line that starts
//! with `$ ` is a command, and the lines after it are all that it prints. An `sh` block runs only if a test asks for it.

use std::{ffi::OsString, fs, os::unix::fs::symlink};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{GitRepo, Outcome, Run, command, project_path};

/// The Markdown of a page, or of one of its sections.
pub struct Page(pub String);

impl Page {
    pub fn read(name: &str) -> Self {
        Self(fs::read_to_string(project_path(name)).unwrap())
    }

    /// With one of the page's made-up names changed to the test's own.
    #[track_caller]
    pub fn with(self, made_up: &str, own: &str) -> Self {
        assert!(self.0.contains(made_up), "the page no longer has {made_up}");
        Self(self.0.replace(made_up, own))
    }

    /// The section whose `##` heading starts so.
    #[track_caller]
    pub fn section(&self, heading: &str) -> Self {
        Self(self.0.split("\n## ").find(|section| section.starts_with(heading)).expect(heading).to_owned())
    }

    /// The language and the text of each fenced block.
    fn blocks(&self) -> Vec<(String, String)> {
        let events: Vec<_> = pulldown_cmark::TextMergeStream::new(Parser::new(&self.0)).collect();
        let block = |pair: &[Event]| match pair {
            [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(text)] => {
                Some((language.to_string(), text.to_string()))
            }
            _ => None,
        };
        events.windows(2).filter_map(block).collect()
    }

    /// The first block in a language.
    #[track_caller]
    pub fn block(&self, language: &str) -> String {
        self.blocks().into_iter().find(|block| block.0 == language).expect(language).1
    }
}

/// A reader's terminal, in a git repo of their own that also has this project's examples.
pub struct Shell {
    pub repo: GitRepo,
    pub env: Vec<(&'static str, OsString)>,
}

impl Shell {
    pub fn new() -> Self {
        let repo = GitRepo::with_files(&[(".gitignore", "/examples\n")]);
        repo.git(&["remote", "add", "origin", &repo.url()]);
        symlink(project_path("examples"), repo.path().join("examples")).unwrap();
        Self { repo, env: Vec::new() }
    }

    pub fn run(&self, script: &str) -> Outcome {
        let mut bash = command("bash");
        bash.current_dir(self.repo.path()).envs(self.env.clone()).args(["-eo", "pipefail", "-c", script]).run()
    }

    /// Commits the page's files and runs its `console` blocks, in the order in which they stand.
    #[track_caller]
    pub fn follow(&self, page: &Page) {
        let mut commands = 0;
        for (language, text) in page.blocks() {
            if let Some(name) = text.lines().next().and_then(|line| line.strip_prefix("# ")) {
                self.repo.write(name, &text).commit();
            } else if language == "console" {
                for step in format!("\n{text}").split("\n$ ").skip(1) {
                    let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
                    let outcome = self.run(line);
                    assert_eq!((outcome.stdout + &outcome.stderr).trim_end(), shown.trim_end(), "$ {line}");
                    assert_eq!(outcome.code, Some(shown.starts_with("error").into()), "$ {line}");
                    commands += 1;
                }
            }
        }
        assert!(commands > 0, "the page has no command to run");
    }
}
