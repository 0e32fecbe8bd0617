//! A request's CGI variables, kept as places in one buffer: a `Bytes` for each would cost more than reading them.

use std::ops::Range;

use bytes::Bytes;

#[derive(Debug, Clone, Default)]
pub struct Params {
    text: Bytes,
    /// Where each name starts, its value starts, and that ends.
    places: Vec<[u32; 3]>,
}

impl Params {
    /// The places lie within the text.
    pub fn new(text: Bytes, places: Vec<[u32; 3]>) -> Self {
        Self { text, places }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> {
        self.places.iter().map(|&place| (&self.text[name(place)], &self.text[value(place)]))
    }

    /// FPM keeps the last of a repeated name.
    pub fn get(&self, wanted: &str) -> Option<&[u8]> {
        let has_name =
            |place: &&[u32; 3]| name(**place).len() == wanted.len() && self.text[name(**place)] == *wanted.as_bytes();
        self.places.iter().rfind(has_name).map(|&place| &self.text[value(place)])
    }

    /// All names and values are slices of this.
    pub fn text(&self) -> &Bytes {
        &self.text
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&[u8], &[u8]) -> bool) {
        self.places.retain(|&place| is_kept(&self.text[name(place)], &self.text[value(place)]));
    }

    pub fn push(&mut self, name: &str, value: &str) {
        let start = self.text.len();
        self.places.push([start, start + name.len(), start + name.len() + value.len()].map(|at| at as u32));
        self.text = [&self.text, name.as_bytes(), value.as_bytes()].concat().into();
    }
}

fn name([start, end, _]: [u32; 3]) -> Range<usize> {
    start as usize..end as usize
}

fn value([_, start, end]: [u32; 3]) -> Range<usize> {
    start as usize..end as usize
}
