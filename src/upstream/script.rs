//! Which script a path runs. FPM runs whatever it is given, so this is all that keeps it inside the root.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use crate::config::{self, Code};
use crate::php::Cgi;
use crate::php::path::{normalise, segments, split_script};

pub struct Script {
    pub name: Vec<u8>,
    pub path_info: Vec<u8>,
    pub file: Vec<u8>,
    /// The folder whose index it is, if the path named that without its last slash.
    pub bare_folder: Option<Vec<u8>>,
}

pub struct Scripts {
    root: PathBuf,
    front_controller: Option<String>,
}

impl Scripts {
    pub fn new(settings: &config::Upstream) -> Self {
        // Drops a trailing slash.
        Self { root: settings.root.components().collect(), front_controller: settings.front_controller.clone() }
    }

    /// With the root that Nginx gave, unless the config has one.
    pub fn for_site_of(&self, cgi: &Cgi) -> Self {
        let given = cgi.params.get("DOCUMENT_ROOT").filter(|_| self.root.as_os_str().is_empty());
        let root =
            given.map_or_else(|| self.root.clone(), |root| Path::new(OsStr::from_bytes(root)).components().collect());
        Self { root, front_controller: self.front_controller.clone() }
    }

    /// Nginx chose the script. If the config has a root, that still confines it.
    pub fn check_choice(&self, cgi: &Cgi) -> Result<(), Code> {
        let file = Path::new(OsStr::from_bytes(cgi.params.get("SCRIPT_FILENAME").unwrap_or_default()));
        // `$realpath_root` gives the root with its links resolved.
        let is_inside =
            || file.starts_with(&self.root) || self.root.canonicalize().is_ok_and(|root| file.starts_with(root));
        let climbs = file.components().any(|part| part == Component::ParentDir);
        if self.root.as_os_str().is_empty() || !climbs && is_inside() { Ok(()) } else { Err(Code::NotFound) }
    }

    /// The script that the path names, else its folder's index, else the front controller.
    pub fn resolve(&self, raw_path: &[u8]) -> Result<Script, Code> {
        let path = normalise(raw_path).map_err(|_| Code::BadRequest)?;
        if let Some((name, path_info)) = split_script(&path) {
            return self.script(name, path_info).ok_or(Code::NotFound);
        }
        let index = [path.strip_suffix(b"/").unwrap_or(&path), b"/index.php"].concat();
        let is_index = self.find(&index) == Found::Inside || *path == *b"/" && self.front_controller.is_none();
        let name = if is_index { Some(&index[..]) } else { self.front_controller.as_ref().map(String::as_bytes) };
        let script = name.and_then(|name| self.script(name, b"")).ok_or(Code::NotFound)?;
        Ok(Script { bare_folder: (is_index && !path.ends_with(b"/")).then(|| path.to_vec()), ..script })
    }

    fn script(&self, name: &[u8], path_info: &[u8]) -> Option<Script> {
        let is_safe = match self.find(name) {
            Found::Inside => true,
            Found::No => false,
            // FPM walks back up a missing path, and would run the upload in `/a.jpg/x.php`.
            Found::RootNotVisible => segments(name).filter(|segment| segment.contains(&b'.')).count() == 1,
        };
        let file = || self.file(name).into_os_string().into_vec();
        is_safe.then(|| Script { name: name.to_vec(), path_info: path_info.to_vec(), file: file(), bare_folder: None })
    }

    fn file(&self, name: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(name.strip_prefix(b"/").unwrap_or(name)))
    }

    fn find(&self, name: &[u8]) -> Found {
        let mut file = self.root.clone();
        let mut is_file = false;
        for segment in segments(name) {
            file.push(OsStr::from_bytes(segment));
            match file.symlink_metadata() {
                Ok(metadata) if metadata.is_symlink() => return self.find_through_links(name),
                Ok(metadata) => is_file = metadata.is_file(),
                Err(_) if self.root.is_dir() => return Found::No,
                Err(_) => return Found::RootNotVisible,
            }
        }
        if is_file { Found::Inside } else { Found::No }
    }

    /// The root may itself be a link that each deployment moves, so it is resolved every time.
    fn find_through_links(&self, name: &[u8]) -> Found {
        match (self.file(name).canonicalize(), self.root.canonicalize()) {
            (Ok(file), Ok(root)) if file.starts_with(&root) && file.is_file() => Found::Inside,
            _ => Found::No,
        }
    }
}

#[derive(PartialEq)]
enum Found {
    Inside,
    No,
    RootNotVisible,
}
