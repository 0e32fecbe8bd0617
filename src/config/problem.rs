//! Mistakes in the settings, collected and then shown with their lines.

use std::cell::RefCell;
use std::fmt;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use regex::{Captures, Regex};

use super::node::Origin;

/// A file with a mistake on each of thousands of lines is explained by its first few.
const MAX_SHOWN: usize = 50;

#[derive(Debug)]
struct Problem {
    is_error: bool,
    origin: Origin,
    message: String,
    help: Option<String>,
}

#[derive(Debug, Default)]
pub struct Problems(RefCell<Vec<Problem>>);

impl Problems {
    pub fn error(&self, origin: &Origin, message: &str, help: Option<&str>) {
        self.add(true, origin, message, help);
    }

    pub fn warn(&self, origin: &Origin, message: &str, help: Option<&str>) {
        self.add(false, origin, message, help);
    }

    fn add(&self, is_error: bool, origin: &Origin, message: &str, help: Option<&str>) {
        let problem = Problem { is_error, origin: origin.clone(), message: message.into(), help: help.map(Into::into) };
        self.0.borrow_mut().push(problem);
    }

    pub fn into_report(self, file: Option<&Path>, text: &str) -> Report {
        let mut problems = self.0.into_inner();
        problems.sort_by_key(|problem| {
            (!problem.is_error, if let Origin::File(span) = &problem.origin { span.start } else { usize::MAX })
        });
        let errors = problems.iter().filter(|problem| problem.is_error).count();
        let path = file.map(|file| file.display().to_string()).unwrap_or_default();
        let text = if problems.is_empty() { String::new() } else { hide_passwords(text) };
        // Warnings wait until the errors are mended.
        let shown = problems.iter().take(if errors > 0 { errors.min(MAX_SHOWN) } else { MAX_SHOWN });
        let mut entries: Vec<_> = shown.map(|problem| problem.render(&path, &text)).collect();
        if errors > 0 && file.is_none() {
            entries.push("No config file was read. Name one with -c FILE or STOCKGATE_CONFIG.".into());
        }
        Report { errors, entries }
    }
}

impl Problem {
    fn render(&self, path: &str, text: &str) -> String {
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(self.message.as_str()));
        match &self.origin {
            Origin::File(span) => {
                let annotation = AnnotationKind::Primary.span(span.clone());
                group = group.element(Snippet::source(text).path(path).annotation(annotation));
            }
            Origin::Override(name) => group = group.element(Level::NOTE.message(format!("set by {name}"))),
            Origin::Default => {}
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help.as_str()));
        }
        Renderer::plain().render(&[group])
    }
}

/// Reports end up in logs. Every byte keeps its place, so that spans still fit.
fn hide_passwords(text: &str) -> String {
    let Ok(secret) = Regex::new(
        r#"(://[^:/@\s"']*:|(?i:password|secret|authorization|key|token|invitations)[\w-]*\s*=[\s\[]*["'])([^\n]*)(@|["'])"#,
    ) else {
        return String::new();
    };
    let hide = |found: &Captures| format!("{}{}{}", &found[1], "*".repeat(found[2].len()), &found[3]);
    secret.replace_all(text, hide).into_owned()
}

/// Errors, or else warnings, ready to print.
#[derive(Debug, Default)]
pub struct Report {
    errors: usize,
    entries: Vec<String>,
}

impl Report {
    pub(super) fn failure(message: String) -> Self {
        Self { errors: 1, entries: vec![format!("error: {message}")] }
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Only their titles, since the lines that they quote may hold a secret.
    pub fn log_warnings(&self) {
        for title in self.entries.iter().filter_map(|entry| entry.lines().next()?.strip_prefix("warning: ")) {
            tracing::warn!(title, "the config has warnings, which `stockgate check` shows");
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.entries.join("\n\n"))?;
        if self.errors > 1 { write!(formatter, "\n\n{} mistakes in all.", self.errors) } else { Ok(()) }
    }
}

impl std::error::Error for Report {}
