//! Follows the drawing operators of a PDF page, to learn where each piece of its text stands.
//!
//! A PDF need not hold spaces or the ends of lines. `lopdf` decodes text but ignores its place, so
//! by itself it would run words together and break others apart.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Encoding, Object, ObjectId};

use super::MAX_UNPACKED_MIB;

/// How deeply a page's reusable drawings may hold one another.
const MAX_FORM_DEPTH: usize = 8;
/// Widths are in thousandths of the font's size. This one serves where a font gives none.
const USUAL_WIDTH: f32 = 500.0;

/// Text that was drawn in one go. Places are in points, with `y` going up.
pub(super) struct Piece {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub y: f32,
    pub size: f32,
}

/// Reads the pages of one document.
pub(super) struct Pages<'a> {
    document: &'a Document,
    /// Each font that has been met, by the address of its dictionary.
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    /// How many more bytes may be unpacked.
    room: usize,
    pieces: Vec<Piece>,
}

/// What decides where the next text is drawn.
#[derive(Clone, Default)]
struct Pen<'a> {
    page: Matrix,
    /// The start of the current line, and the current place.
    line: Matrix,
    place: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    leading: f32,
    character_spacing: f32,
    word_spacing: f32,
}

impl Pen<'_> {
    fn start_line(&mut self, line: Matrix) {
        self.line = line;
        self.place = line;
    }

    fn move_line(&mut self, x: f32, y: f32) {
        self.start_line(Matrix::shift(x, y).then(self.line));
    }

    fn advance(&mut self, x: f32) {
        self.place = Matrix::shift(x, 0.0).then(self.place);
    }
}

impl<'a> Pages<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        Self {
            document,
            fonts: HashMap::new(),
            room: (MAX_UNPACKED_MIB << 20) as usize,
            pieces: Vec::new(),
        }
    }

    /// The text of a page, in the order in which it is drawn.
    pub(super) fn read(&mut self, page: ObjectId) -> lopdf::Result<Vec<Piece>> {
        let (own, inherited) = self.document.get_page_resources(page)?;
        let mut resources = Vec::from_iter(own);
        for id in inherited {
            resources.push(self.document.get_dictionary(id)?);
        }
        let content = self.document.get_page_content_with_limit(page, self.room)?;
        self.draw(&content, &resources, Pen::default(), 0)?;
        Ok(std::mem::take(&mut self.pieces))
    }

    fn draw(
        &mut self,
        content: &[u8],
        resources: &[&'a Dictionary],
        mut pen: Pen<'a>,
        depth: usize,
    ) -> lopdf::Result<()> {
        self.room = self.room.saturating_sub(content.len());
        let mut saved = Vec::new();
        for Operation { operator, operands } in Content::decode(content)?.operations {
            let number = |index: usize| number(operands.get(index));
            match operator.as_str() {
                "q" => saved.push(pen.clone()),
                "Q" => pen = saved.pop().unwrap_or(pen),
                "cm" => pen.page = Matrix::of(&operands).then(pen.page),
                "BT" => pen.start_line(Matrix::default()),
                "Tm" => pen.start_line(Matrix::of(&operands)),
                "Td" => pen.move_line(number(0), number(1)),
                "TD" => {
                    pen.leading = -number(1);
                    pen.move_line(number(0), number(1));
                }
                "TL" => pen.leading = number(0),
                "Tc" => pen.character_spacing = number(0),
                "Tw" => pen.word_spacing = number(0),
                "Tf" => {
                    pen.font = self.font(resources, operands.first());
                    pen.size = number(1);
                }
                "T*" | "'" | "\"" => {
                    pen.move_line(0.0, -pen.leading);
                    self.show(operands.last(), &mut pen);
                }
                "Tj" | "TJ" => self.show(operands.first(), &mut pen),
                "Do" if depth < MAX_FORM_DEPTH => {
                    self.draw_form(resources, operands.first(), pen.clone(), depth + 1)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn draw_form(
        &mut self,
        resources: &[&'a Dictionary],
        name: Option<&Object>,
        mut pen: Pen<'a>,
        depth: usize,
    ) -> lopdf::Result<()> {
        let Some(Object::Stream(form)) = self.resource(resources, b"XObject", name) else {
            return Ok(());
        };
        let field = |key| field(self.document, &form.dict, key);
        if !matches!(field("Subtype"), Some(Object::Name(kind)) if kind == b"Form") {
            return Ok(());
        }
        if let Some(Object::Array(matrix)) = field("Matrix") {
            pen.page = Matrix::of(matrix).then(pen.page);
        }
        let mut resources = resources.to_vec();
        if let Some(Object::Dictionary(own)) = field("Resources") {
            resources.insert(0, own);
        }
        let content = form.get_plain_content_with_limit(self.room)?;
        self.draw(&content, &resources, pen, depth)
    }

    fn resource(
        &self,
        resources: &[&'a Dictionary],
        kind: &[u8],
        name: Option<&Object>,
    ) -> Option<&'a Object> {
        let name = name?.as_name().ok()?;
        resources.iter().find_map(|resources| {
            let of_kind = resources.get_deref(kind, self.document).ok()?;
            of_kind.as_dict().ok()?.get_deref(name, self.document).ok()
        })
    }

    fn font(
        &mut self,
        resources: &[&'a Dictionary],
        name: Option<&Object>,
    ) -> Option<Rc<Font<'a>>> {
        let font = self.resource(resources, b"Font", name)?.as_dict().ok()?;
        let known = self.fonts.entry(font);
        let read = || Rc::new(Font::new(self.document, font, self.room));
        Some(known.or_insert_with(read).clone())
    }

    /// Draws a string, or a list of strings with the distances between them.
    fn show(&mut self, operand: Option<&Object>, pen: &mut Pen<'a>) {
        match operand {
            Some(Object::String(bytes, _)) => self.show_string(bytes, pen),
            Some(Object::Array(list)) => list.iter().for_each(|item| self.show(Some(item), pen)),
            distance => pen.advance(-number(distance) / 1000.0 * pen.size),
        }
    }

    fn show_string(&mut self, bytes: &[u8], pen: &mut Pen<'a>) {
        let Some(font) = pen.font.clone() else {
            return;
        };
        let start = pen.place.then(pen.page);
        for code in bytes.chunks(font.code_bytes) {
            let spacing = if code == b" " { pen.word_spacing } else { 0.0 };
            pen.advance(font.width(code) * pen.size + pen.character_spacing + spacing);
        }
        let encoding = font.encoding.as_ref();
        let text = encoding.and_then(|encoding| Document::decode_text(encoding, bytes).ok());
        let [left, y] = start.origin();
        self.pieces.push(Piece {
            text: text.unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into()),
            left,
            right: pen.place.then(pen.page).origin()[0],
            y,
            size: (pen.size * start.scale()).abs(),
        });
    }
}

struct Font<'a> {
    /// It is `None` if the font does not say which characters its codes stand for.
    encoding: Option<Encoding<'a>>,
    code_bytes: usize,
    widths: HashMap<u16, f32>,
    default_width: f32,
    /// What a width of 1 is of the font's size.
    unit: f32,
}

impl<'a> Font<'a> {
    fn new(document: &'a Document, dictionary: &'a Dictionary, room: usize) -> Self {
        let list = |dictionary, key| match field(document, dictionary, key) {
            Some(Object::Array(list)) => resolved(document, list),
            _ => Vec::new(),
        };
        let mut font = Self {
            encoding: dictionary.get_font_encoding_with_limit(document, room).ok(),
            code_bytes: 1,
            widths: HashMap::new(),
            default_width: USUAL_WIDTH,
            unit: 0.001,
        };
        if let Some(Object::Dictionary(glyphs)) = list(dictionary, "DescendantFonts").first() {
            font.code_bytes = 2;
            font.default_width = field(document, glyphs, "DW").map_or(1000.0, |w| number(Some(w)));
            font.add_ranges(document, &list(glyphs, "W"));
        } else {
            let first = number(field(document, dictionary, "FirstChar"));
            font.add_widths(first as u16, &list(dictionary, "Widths"));
        }
        if let Some(unit) = list(dictionary, "FontMatrix").first() {
            font.unit = number(Some(unit));
        }
        font
    }

    fn add_widths(&mut self, first: u16, widths: &[&Object]) {
        for (code, width) in (first..=u16::MAX).zip(widths) {
            self.widths.insert(code, number(Some(width)));
        }
    }

    /// Reads a list whose entries are `first [widths]` or `first last width`.
    fn add_ranges(&mut self, document: &Document, mut entries: &[&Object]) {
        let code = |code: &Object| number(Some(code)) as u16;
        loop {
            match entries {
                [first, Object::Array(widths), rest @ ..] => {
                    self.add_widths(code(first), &resolved(document, widths));
                    entries = rest;
                }
                [first, last, width, rest @ ..] => {
                    let codes = code(first)..=code(last);
                    let width = number(Some(width));
                    self.widths.extend(codes.map(|code| (code, width)));
                    entries = rest;
                }
                _ => return,
            }
        }
    }

    /// The width of a character, as a share of the font's size.
    fn width(&self, code: &[u8]) -> f32 {
        let code = code
            .iter()
            .fold(0, |code, byte| code << 8 | u16::from(*byte));
        self.widths.get(&code).unwrap_or(&self.default_width) * self.unit
    }
}

fn field<'a>(document: &'a Document, dictionary: &'a Dictionary, key: &str) -> Option<&'a Object> {
    dictionary.get_deref(key.as_bytes(), document).ok()
}

fn resolved<'a>(document: &'a Document, list: &'a [Object]) -> Vec<&'a Object> {
    let objects = list
        .iter()
        .filter_map(|item| document.dereference(item).ok());
    objects.map(|(_id, object)| object).collect()
}

fn number(object: Option<&Object>) -> f32 {
    object
        .and_then(|object| object.as_float().ok())
        .unwrap_or(0.0)
}

/// A transformation of the plane, as PDF writes it: `a b c d e f`.
#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self::shift(0.0, 0.0)
    }
}

impl Matrix {
    fn of(operands: &[Object]) -> Self {
        Self(std::array::from_fn(|index| number(operands.get(index))))
    }

    fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    fn then(self, next: Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        let [g, h, i, j, k, l] = next.0;
        Self([
            a * g + b * i,
            a * h + b * j,
            c * g + d * i,
            c * h + d * j,
            e * g + f * i + k,
            e * h + f * j + l,
        ])
    }

    fn origin(self) -> [f32; 2] {
        [self.0[4], self.0[5]]
    }

    /// How much it stretches the height of a letter.
    fn scale(self) -> f32 {
        self.0[2].hypot(self.0[3])
    }
}
