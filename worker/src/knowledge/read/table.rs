//! Writes a table as text in which every row has its header, so that it can be found alone.

/// A cell may span this many columns or rows, which bounds how far a small file can grow.
const MAX_SPAN: usize = 50;

/// The rows of a table. A cell that spans several places is repeated in each.
#[derive(Default)]
pub(super) struct Table {
    rows: Vec<Vec<String>>,
    /// For each column, how many more rows its last cell spans.
    spans: Vec<usize>,
    /// Whether the file marks the first row as the header.
    pub has_header: bool,
}

impl Table {
    pub(super) fn start_row(&mut self) {
        self.fill_spanned();
        self.rows.push(Vec::new());
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Adds a cell to the last row.
    pub(super) fn add_cell(&mut self, text: &str, columns: usize, rows: usize) {
        if self.rows.is_empty() {
            self.start_row();
        }
        self.fill_spanned();
        for _ in 0..columns.clamp(1, MAX_SPAN) {
            self.push(text.to_owned(), rows.clamp(1, MAX_SPAN) - 1);
        }
    }

    /// The text of the cell above the next one.
    pub(super) fn above(&self) -> String {
        match &self.rows[..] {
            [.., above, row] => above.get(row.len()).cloned().unwrap_or_default(),
            _ => String::new(),
        }
    }

    fn push(&mut self, text: String, more_rows: usize) {
        if let Some(row) = self.rows.last_mut() {
            row.push(text);
            self.spans.resize(self.spans.len().max(row.len()), 0);
            self.spans[row.len() - 1] = more_rows;
        }
    }

    /// Repeats the cells that reach down into the next places of the last row.
    fn fill_spanned(&mut self) {
        while let Some(row) = self.rows.last()
            && let Some(&more_rows) = self.spans.get(row.len())
            && more_rows > 0
        {
            self.push(self.above(), more_rows - 1);
        }
    }

    /// The table with a line for each row.
    pub(super) fn into_text(mut self) -> String {
        self.fill_spanned();
        self.rows
            .retain(|row| row.iter().any(|cell| !cell.is_empty()));
        // A caption is a row whose cells are all one.
        let is_caption = |row: &&Vec<String>| row.iter().all(|cell| *cell == row[0]);
        let captions = self.rows.iter().take_while(is_caption).count();
        let (captions, mut rows) = self.rows.split_at(captions);

        let mut lines: Vec<String> = captions.iter().map(|row| row[0].clone()).collect();
        let mut header: &[String] = &[];
        if let [first, rest @ ..] = rows
            && !rest.is_empty()
            && (self.has_header || looks_like_header(first, rest))
        {
            header = first;
            rows = rest;
        }
        for row in rows {
            // A row of another length cannot be matched with the header cell by cell.
            let header = if row.len() == header.len() {
                header
            } else {
                &[]
            };
            let cells = if header.is_empty() {
                in_their_columns(row)
            } else {
                labelled(header, row)
            };
            lines.push(cells.join("; "));
        }
        lines.join("\n")
    }
}

/// Whether an unmarked first row names the columns. Two columns are often names and their values.
fn looks_like_header(first: &[String], rest: &[Vec<String>]) -> bool {
    let has_figure = |row: &[String]| row.iter().any(|cell| cell.contains(char::is_numeric));
    !has_figure(first) && (first.len() > 2 || rest.iter().all(|row| has_figure(row)))
}

/// The cells of a row that has no header. Only its place says what a cell means, so one that is
/// empty or like its neighbour stays.
fn in_their_columns(row: &[String]) -> Vec<String> {
    let filled = row.iter().rposition(|cell| !cell.is_empty());
    let row = &row[..filled.map_or(0, |last| last + 1)];
    if row.iter().all(|cell| *cell == row[0]) {
        return Vec::from_iter(row.first().cloned());
    }
    row.to_vec()
}

/// The cells of a row that are not empty, each after the name of its column if that has one.
pub(super) fn labelled(header: &[String], row: &[String]) -> Vec<String> {
    let mut cells = Vec::new();
    for (column, cell) in row.iter().enumerate() {
        match header.get(column) {
            _ if cell.is_empty() => {}
            Some(name) if !name.is_empty() => cells.push(format!("{name}: {cell}")),
            _ => cells.push(cell.clone()),
        }
    }
    cells.dedup();
    cells
}
