//! Holds the source to the table of modules in `docs/architecture.md`.

use std::{collections::BTreeMap, fs};

use regex::Regex;

use crate::support::project_path;

/// The top-level modules that a file names after `crate::`, outside its tests.
fn imports(source: &str) -> Vec<String> {
    let (nested, path) = (Regex::new(r"(\w+)::\{[^{}]*\}").unwrap(), Regex::new(r"crate::(\w+|\{[^{}]*\})").unwrap());
    let mut source = source.split("mod tests {").next().unwrap().replace("crate::{", "crate::\0{");
    while nested.is_match(&source) {
        source = nested.replace_all(&source, "$1").into_owned();
    }
    let source = source.replace('\0', "");
    let items =
        path.captures_iter(&source).flat_map(|found| found.extract::<1>().1[0].trim_matches(['{', '}']).split(','));
    items.filter_map(|item| item.trim().split("::").next()).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

#[test]
fn the_table_has_every_module_and_each_imports_only_from_the_rows_below_it() {
    assert_eq!(
        imports("use crate::{a::{b::{C, D}, E}, f::G,\n}; crate::h::i(); use crate::j::{K};"),
        ["a", "f", "h", "j"]
    );
    let page = fs::read_to_string(project_path("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").find(|section| section.starts_with("The modules")).unwrap();
    let names = table.lines().filter_map(|row| row.strip_prefix("| `")?.split(['/', '.']).next());
    let rows: BTreeMap<_, _> = names.zip(0..).collect();

    let (root, mut faults) = (project_path("src"), Vec::new());
    for entry in ignore::WalkBuilder::new(&root).standard_filters(false).build().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        if !file.ends_with(".rs") || file == "main.rs" || file.contains("tests") {
            continue;
        }
        let Some(own) = rows.get(file.split(['/', '.']).next().unwrap()) else {
            faults.push(format!("the module of {file} has no row"));
            continue;
        };
        let imported = imports(&fs::read_to_string(entry.path()).unwrap());
        let upward = imported.iter().filter(|name| rows.get(name.as_str()).is_none_or(|row| row < own));
        faults.extend(upward.map(|name| format!("{file} imports {name}, which is not below it")));
    }
    let is_gone = |name: &&&str| !root.join(name).exists() && !root.join(format!("{name}.rs")).exists();
    faults.extend(rows.keys().filter(is_gone).map(|name| format!("the row of {name} has no module")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
