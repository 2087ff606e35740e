//! A document and its values to the filled text.

use super::{
    Document, Edit, Syntax, json,
    proof::{self, Want},
    scalar::Scalar,
};
use crate::{
    diagnostic::{Diagnostic, Kind},
    fill::{
        modifier::{self, printed},
        render::Renderer,
        template::{Built, Template},
    },
    manifest::{self, Unreadable, tree::Style},
    secret::SecretValue,
};

impl Document {
    pub(in crate::fill) fn render(&self, renderer: &Renderer) -> Built<Vec<u8>> {
        let (mut wants, mut size) = (Vec::new(), 0);
        for edit in &self.edits {
            let want = self.want(edit, renderer)?;
            size += want.text().len();
            renderer.budget.room_for(size)?;
            wants.push(want);
        }
        // A scalar that reads well alone may still join what follows it. In quotes it cannot.
        for keep_styles in [true, false] {
            let text = self.write(&wants, keep_styles, renderer)?;
            if proof::holds(self, &wants, &text, renderer)? {
                return self.settle_tokens(&text, renderer);
            }
        }
        Err(Diagnostic::input("the value cannot be put into the embedded document without changing the rest")
            .help("put the placeholder in double quotes, or lay the value out with | raw or | indent"))
    }

    fn want(&self, edit: &Edit, renderer: &Renderer) -> Built<Want> {
        let value = renderer.value(&edit.template)?;
        let is_typed = matches!(value, SecretValue::Typed(_));
        let text = modifier::text(&printed(value))?.to_owned();
        let stands_alone = matches!(edit.template, Template::Hole { bare: false, .. })
            && edit.style == Style::Plain
            && !edit.tagged
            && !edit.position.is_key;
        if !stands_alone || !is_typed && !has_json_type(&text, renderer)? {
            return Ok(Want::Text(text));
        }
        Ok(Want::Json(if self.syntax == Syntax::Yaml { json::for_yaml(text.trim()) } else { text.trim().to_owned() }))
    }

    fn write(&self, wants: &[Want], keep_styles: bool, renderer: &Renderer) -> Built<String> {
        let (mut out, mut copied) = (String::new(), 0);
        for (edit, want) in self.edits.iter().zip(wants) {
            let scalar = Scalar { edit, source: &self.skeleton[edit.span.clone()], syntax: self.syntax, renderer };
            let written = match want {
                Want::Json(json) => json.clone(),
                Want::Text(text) => match keep_styles.then(|| scalar.in_style(text)).transpose()?.flatten() {
                    Some(written) => written,
                    None => scalar.quoted(text)?,
                },
            };
            out += &self.skeleton[copied..edit.span.start];
            renderer.budget.room_for(out.len() + written.len())?;
            out += &written;
            copied = edit.span.end;
        }
        Ok(out + &self.skeleton[copied..])
    }

    /// The tokens that are left stand in comments, or for values that their author lays out.
    fn settle_tokens(&self, text: &str, renderer: &Renderer) -> Built<Vec<u8>> {
        let Renderer { holes, budget, .. } = renderer;
        let text = text.replace(&holes.comment_mark(), "");
        let (mut out, mut copied) = (Vec::new(), 0);
        for (span, index) in holes.tokens(&text) {
            let value = match &holes.all[index] {
                hole if !hole.used => hole.source.clone().into_bytes(),
                hole if self.in_comments.contains(&index) && !hole.is_laid_out() => {
                    for_comment(printed(renderer.hole(index, false)?))?
                }
                _ if self.own_holes.contains(&index) => printed(renderer.hole(index, false)?),
                _ => continue,
            };
            budget.append(&mut out, &text.as_bytes()[copied..span.start])?;
            budget.append(&mut out, &value)?;
            copied = span.end;
        }
        budget.append(&mut out, &text.as_bytes()[copied..])?;
        Ok(out)
    }
}

fn for_comment(value: Vec<u8>) -> Built<Vec<u8>> {
    if modifier::text(&value)?.contains(|c| manifest::needs_escape(c) && c != '\t') {
        return Err(Diagnostic::input("the value would break out of a comment of the embedded YAML")
            .help("give the comment a line of its own, or add | trim or | raw"));
    }
    Ok(value)
}

/// Whether `text` is a JSON number, boolean, object or array. Blanks around a number would be lost, so they make
/// it a string.
fn has_json_type(text: &str, renderer: &Renderer) -> Built<bool> {
    if !manifest::json::is_valid(text) {
        return Ok(false);
    }
    match manifest::json::parse(text, renderer.budget.limits) {
        Ok(value) if value.is_object() || value.is_array() => Ok(true),
        Ok(value) => Ok((value.is_number() || value.is_boolean()) && text.trim() == text),
        Err(Unreadable { fault, .. }) if fault.kind == Kind::Limit => Err(fault),
        Err(_) => Ok(false),
    }
}
