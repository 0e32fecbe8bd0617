//! Columns of text for a terminal.

use std::io::{self, Write};

/// The first `left` columns are text, and the others are numbers, set to the right.
pub fn print(out: &mut impl Write, heading: &[&str], left: usize, rows: &[Vec<String>]) -> io::Result<()> {
    let heading: Vec<String> = heading.iter().map(|name| name.to_uppercase()).collect();
    let lines = || std::iter::once(&heading).chain(rows);
    let width = |column: usize| lines().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..heading.len()).filter_map(width).collect();
    for row in lines() {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < left { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
