//! Stock sheets, as spreadsheets and people save them: columns `item` and `stock`, anywhere in a CSV file.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail};

use crate::config::{decode, parse_units};
use crate::sale::item_id;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_MISTAKES_SHOWN: usize = 10;

pub type Totals = BTreeMap<String, u32>;

/// A row's number, item and stock.
pub type Row = (u64, String, String);

pub fn parse(bytes: &[u8]) -> anyhow::Result<Totals> {
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        bail!("this is a workbook; save the sheet as CSV");
    }
    let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
    for separator in SEPARATORS {
        if let Some(rows) = rows_under_header(&text, separator)? {
            return totals(rows, Numbers::Typed { separator });
        }
    }
    bail!("no row names the columns `item` and `stock`")
}

fn rows_under_header(text: &str, separator: u8) -> anyhow::Result<Option<Vec<Row>>> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut header, mut rows) = (None, Vec::new());
    let (mut line, mut counted) = (1, 0);
    let mut record = csv::StringRecord::new();
    while reader.read_record(&mut record)? {
        // The reader's own count leaves a record on the empty line before it.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = text.len() - text.get(start..).unwrap_or_default().trim_start_matches('\n').len();
        line += text.get(counted..start).unwrap_or_default().matches('\n').count() as u64;
        counted = start;
        let written = text.get(start..reader.position().byte() as usize).unwrap_or_default();
        if header.is_some() && record.as_slice().trim_end().contains('\n') && written.matches('"').count() % 2 == 1 {
            bail!("row {line} opens a quote that is never closed, which would hide the rows below it");
        }
        let cells: Vec<&str> = record.iter().map(unquote).collect();
        let width = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let named =
            |name| cells.iter().enumerate().filter(move |(_, cell)| cell.eq_ignore_ascii_case(name)).map(|(at, _)| at);
        if let (Some(item), Some(stock)) = (named("item").next(), named("stock").next()) {
            if named("item").chain(named("stock")).count() > 2 {
                bail!("row {line}: two columns are named `item`, or two `stock`");
            }
            header = Some((item, stock, cells.len()));
        } else if let Some((item, stock, columns)) = header.filter(|_| width > 0 && !cells[0].starts_with("# ")) {
            if width > columns {
                bail!("row {line} has more cells than the header; put quotes around a value with a separator in it");
            }
            let cell = |at: usize| cells.get(at).copied().unwrap_or_default().to_owned();
            rows.push((line, cell(item), cell(stock)));
        }
    }
    Ok(header.map(|_| rows))
}

/// Spreadsheets keep leading zeros by writing `="007"` or `'007`.
fn unquote(cell: &str) -> &str {
    let cell = cell.trim();
    let quoted = cell.strip_prefix("=\"").or(cell.strip_prefix('"')).and_then(|inner| inner.strip_suffix('"'));
    quoted.or(cell.strip_prefix('\'').map(|inner| inner.strip_suffix('\'').unwrap_or(inner))).unwrap_or(cell).trim()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    /// A database's, whose only mark is a decimal point.
    Plain,
    Typed {
        separator: u8,
    },
}

/// All of the rows, or their mistakes.
pub fn totals(rows: Vec<Row>, numbers: Numbers) -> anyhow::Result<Totals> {
    let (mut found, mut mistakes) = (BTreeMap::new(), Vec::new());
    for (row, item, stock) in rows {
        match read_item(&item, numbers).and_then(|id| Ok((id, read_stock(&stock, numbers)?))) {
            Ok((id, total)) => {
                if let Some((first, _)) = found.insert(id.clone(), (row, total)) {
                    mistakes.push(format!("row {row}: item {id} is also in row {first}"));
                }
            }
            Err(why) => mistakes.push(format!("row {row}: {why}")),
        }
    }
    match mistakes.len() {
        0 if found.is_empty() => bail!("there are no items"),
        0 => Ok(found.into_iter().map(|(id, (_, total))| (id, total)).collect()),
        count => {
            mistakes.truncate(MAX_MISTAKES_SHOWN);
            Err(anyhow!("{count} mistake(s), so nothing was loaded:\n  {}", mistakes.join("\n  ")))
        }
    }
}

fn read_item(text: &str, numbers: Numbers) -> Result<String, String> {
    if text.is_empty() {
        return Err("the item is empty".into());
    }
    if numbers == Numbers::Plain {
        return item_id(text).map(Into::into);
    }
    let lower = text.to_ascii_lowercase();
    if matches!(lower.trim_end_matches(':'), "total" | "totals" | "sum" | "grand total" | "subtotal") {
        return Err(format!("{text:?} looks like a sum, not an item; delete the row"));
    }
    if lower.starts_with('#') || matches!(&*lower, "-" | "n/a" | "nan" | "null" | "none" | "inf" | "infinity") {
        return Err(format!("{text:?} looks like a formula's error or a placeholder; write the item's id alone"));
    }
    if lower.contains("e+") && lower.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!("the spreadsheet has rounded the item to {text}; format the column as text"));
    }
    // An id that a number format has dressed up would never match a request, and would leave the item unguarded.
    let is_dressed = text.contains(|c: char| !c.is_ascii_digit()) && text.chars().all(is_part_of_number);
    match is_dressed.then(|| whole_number(text, numbers)) {
        Some(Err(Spelling::Ambiguous)) => {
            Err(format!("the item {text:?} may be a formatted number; format the column as text"))
        }
        Some(Ok(digits)) => Ok(digits),
        _ => item_id(text).map(Into::into),
    }
}

fn read_stock(text: &str, numbers: Numbers) -> Result<u32, String> {
    match whole_number(text.strip_prefix('+').unwrap_or(text), numbers) {
        Ok(digits) => parse_units(&digits),
        Err(_) if text.is_empty() => Err("the stock is empty".into()),
        Err(Spelling::Ambiguous) => {
            Err(format!("the stock {text:?} could be thousands or a fraction; write digits only"))
        }
        Err(Spelling::Other) => Err(format!("the stock {text:?} is not a whole number of 0 or more")),
    }
}

enum Spelling {
    Ambiguous,
    Other,
}

fn is_part_of_number(c: char) -> bool {
    c.is_ascii_digit() || c.is_whitespace() || ".,'’".contains(c)
}

/// The digits of `1,200`, `1 200`, `1.200,00` or `1200.0`.
fn whole_number(text: &str, numbers: Numbers) -> Result<String, Spelling> {
    let marks: Vec<char> = text.chars().filter(|c| !c.is_ascii_digit()).collect();
    let mut groups: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).collect();
    if !text.chars().all(is_part_of_number) || groups.contains(&"") {
        return Err(Spelling::Other);
    }
    if let (Some(&mark @ ('.' | ',')), Some(&last)) = (marks.last(), groups.last()) {
        let could_group = last.len() == 3 && groups[0].len() <= 3 && marks.iter().all(|other| *other == mark);
        let is_fraction = match numbers {
            _ if !could_group || numbers == Numbers::Plain => true,
            // Where commas part the columns, a comma is no decimal mark.
            Numbers::Typed { separator } if marks.len() > 1 || (separator, mark) == (b',', ',') => false,
            _ => return Err(Spelling::Ambiguous),
        };
        if is_fraction && groups.pop().is_some_and(|fraction| fraction.bytes().any(|digit| digit != b'0')) {
            return Err(Spelling::Other);
        }
    }
    let is_grouped = groups.len() == 1 || groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    if is_grouped { Ok(groups.concat()) } else { Err(Spelling::Other) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sheets_as_people_save_them_give_the_same_totals() {
        let clean = Totals::from([("1001".into(), 1200), ("red".into(), 5)]);
        let utf16: Vec<u8> =
            "\u{feff}item\tstock\r\n1001\t1200\r\nred\t5".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(&utf16).unwrap(), clean);
        for text in [
            "item,stock\n1001,1200\nred,5\n",
            "\u{feff}sep=;\r\nMarch sale;;\r\n;;\r\n Stock ;Name;ITEM\r\n1.200,00;Phone, black;1001\r\n;;\r\n5;Case;RED\r\n",
            "item,stock\r=\"1001\",\"1,200\"\rred,5.0\r",
            "item|stock\n1001.0|1 200\n\nitem|stock\nred|5",
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn a_mistake_names_its_row_and_cause() {
        for (rows, expected) in [
            ("1001;1.200", "row 3: the stock \"1.200\" could be thousands"),
            ("1001;2,5", "row 3: the stock \"2,5\" is not a whole number"),
            ("1001;-1", "row 3: the stock \"-1\""),
            ("1001;5\n\n1001;5", "row 5: item 1001 is also in row 3"),
            ("1,23457E+12;5", "row 3: the spreadsheet has rounded"),
            ("1001;5\nTotal;5", "row 4: \"Total\" looks like a sum"),
            ("1001;1;200", "row 3 has more cells"),
            ("item;stock;name\n1001;5;\"Phone\n1002;6;Case\n", "row 4 opens a quote"),
        ] {
            let error = parse(format!("item;stock\n\n{rows}").as_bytes()).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
