//! The fields of a form's body, urlencoded or multipart. They are listed once, however many expressions read them.

use std::borrow::Cow;

use super::Unreadable;
use super::form::{self, urldecode};
use super::name::{MAX_NAME, Name};

/// Twenty times what PHP reads by default.
pub const MAX_FIELDS: usize = 20_000;
pub const TOO_MANY: Unreadable = Unreadable("The body has more than 20,000 fields, or 2 MiB of names.");
const MAX_NAME_BYTES: usize = 2 << 20;

pub struct Field<'a> {
    /// Decoded.
    pub name: Cow<'a, [u8]>,
    /// As sent.
    pub value: &'a [u8],
    /// Its part has other parameters, among which PHP may find a file's name.
    pub may_be_file: bool,
}

#[derive(Default)]
pub struct Fields<'a> {
    list: Vec<Field<'a>>,
    /// What counts towards PHP's limits, files and empty pieces included.
    pub count: usize,
    name_bytes: usize,
    is_urlencoded: bool,
}

impl<'a> Fields<'a> {
    pub fn urlencoded(body: &'a [u8]) -> Result<Self, Unreadable> {
        let count = memchr::memchr_iter(b'&', body).count() + 1;
        if count > MAX_FIELDS {
            return Err(TOO_MANY);
        }
        let mut fields = Self { list: Vec::with_capacity(count), count, name_bytes: 0, is_urlencoded: true };
        for (name, value) in form::pairs(body) {
            // Any body sent under this type is one long name. What is kept of it still decodes to too long a one.
            let name = name.get(..3 * (MAX_NAME + 1)).unwrap_or(name);
            fields.push(Field { name: urldecode(name), value, may_be_file: false })?;
        }
        Ok(fields)
    }

    pub fn push(&mut self, field: Field<'a>) -> Result<(), Unreadable> {
        self.name_bytes += field.name.len();
        self.list.push(field);
        if self.name_bytes > MAX_NAME_BYTES { Err(TOO_MANY) } else { Ok(()) }
    }

    /// Every name and value, unless one of the variable's may be a file, which would also renumber its list.
    pub fn for_reading(&self, variable: &[u8]) -> Result<impl Iterator<Item = (&[u8], &'a [u8])>, Unreadable> {
        for field in self.list.iter().filter(|field| field.may_be_file) {
            if Name::parse_if_of(&field.name, variable)?.is_some() {
                return Err(Unreadable("A field could be taken for a file."));
            }
        }
        Ok(self.list.iter().map(|field| (&*field.name, field.value)))
    }

    pub fn decode(&self, value: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_urlencoded { urldecode(value) } else { Cow::Borrowed(value) }
    }
}
