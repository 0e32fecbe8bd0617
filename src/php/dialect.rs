//! The other places in which a shop's router looks for a path, a method or a parameter.

use super::{Expr, Unreadable, View};

const MAX_PATHS: usize = 16;
const MAX_PATH: usize = 64 * 1024;

#[derive(Debug, Clone, Default)]
pub struct Dialect {
    /// Such as `?s=/order/buy`.
    pub path_from: Vec<Expr>,
    /// Such as `?_method=POST`.
    pub method_from: Vec<Expr>,
    /// `/order/buy/id/7` also means `id=7`.
    pub has_path_pairs: bool,
    /// It is certain, and not just possible, that a JSON body's fields are parameters.
    pub has_json_params: bool,
}

impl Dialect {
    pub fn reads_body(&self) -> bool {
        self.path_from.iter().chain(&self.method_from).any(Expr::reads_body)
    }

    /// Adds every path and method that the router might go by. The real ones stay, since it might not.
    pub fn apply(&self, view: &mut View) -> Result<(), Unreadable> {
        let read = |sources: &[Expr]| {
            let mut texts = Vec::new();
            for source in sources {
                let (values, cookies) = (source.read_all(view)?.0, source.read_shadowing_cookies(view)?.0);
                texts.extend(values.into_iter().chain(cookies).map(|value| value.text.into_owned()));
            }
            Ok(texts)
        };
        (view.other_paths, view.other_methods) = (read(&self.path_from)?, read(&self.method_from)?);
        (view.has_path_pairs, view.has_json_params) = (self.has_path_pairs, self.has_json_params);
        if view.other_paths.len() > MAX_PATHS || view.other_paths.iter().any(|path| path.len() > MAX_PATH) {
            return Err(Unreadable("The request names too many paths, or too long a one."));
        }
        Ok(())
    }
}
