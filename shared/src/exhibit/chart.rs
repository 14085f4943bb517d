//! Draws a bar or line chart as an SVG document.
//!
//! Whatever comes from a result is written as the text of an element, by [`escaped`], and never
//! into an attribute. So a label cannot become markup.

use std::fmt::Write;

use super::series::{MAX_SERIES, Plot};
use crate::text;

const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 400.0;

// The edges of the area that the values are drawn in.
const LEFT: f64 = 76.0;
const RIGHT: f64 = 700.0;
const TOP: f64 = 56.0;
const BOTTOM: f64 = 310.0;

/// These stay distinct for people who are colour-blind.
const COLOURS: [&str; MAX_SERIES] = [
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555", "#b8a900",
];

/// The vertical axis has about this many steps.
const STEPS: f64 = 5.0;
/// Of more labels than this, only every so many are written.
const MOST_LABELS: usize = 20;
/// More labels than this are slanted, so that they do not overlap.
const MOST_LEVEL_LABELS: usize = 5;
const LABEL_CHARS: usize = 16;
const LEGEND_COLUMNS: usize = 4;
/// The share of a label's room that its bars fill.
const BAR_SHARE: f64 = 0.8;

/// What stands for a value.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Bar,
    Line,
}

/// The chart as a whole document. It has its own background, so that it can be read on any page.
pub(super) fn svg(plot: &Plot, mark: Mark) -> String {
    let mut canvas = Canvas {
        plot,
        scale: Scale::of(plot),
        body: String::new(),
    };
    canvas.draw_grid();
    canvas.draw_labels();
    for (index, (name, values)) in plot.series.iter().enumerate() {
        canvas.draw_legend(index, name);
        match mark {
            Mark::Bar => canvas.draw_bars(index, values),
            Mark::Line => canvas.draw_line(index, values),
        }
    }
    let names: Vec<&str> = plot.series.keys().map(String::as_str).collect();
    let title = escaped(&format!("{} / {}", names.join(", "), plot.axis));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{HEIGHT}\" \
         viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" font-family=\"sans-serif\" \
         font-size=\"12\" fill=\"#222222\">\n<title>{title}</title>\n\
         <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"#ffffff\"/>\n{}</svg>\n",
        canvas.body
    )
}

/// The vertical axis. It always has zero, so that a small change does not look like a large one.
struct Scale {
    /// The distance between two lines of the grid: 1, 2 or 5 times a power of ten.
    step: f64,
    /// The lowest line, in steps from zero.
    lowest: f64,
    /// The highest line, in steps from zero.
    highest: f64,
}

impl Scale {
    fn of(plot: &Plot) -> Self {
        let mut low = 0.0_f64;
        let mut high = 0.0_f64;
        for value in plot.series.values().flatten().flatten() {
            low = low.min(*value);
            high = high.max(*value);
        }
        if high - low < 1e-9 {
            high = 1.0;
        }
        let least_step = (high - low) / STEPS;
        let power = 10.0_f64.powf(least_step.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps
            .find(|step| *step >= least_step)
            .unwrap_or(10.0 * power);
        Self {
            step,
            lowest: (low / step).floor(),
            highest: (high / step).ceil(),
        }
    }

    fn y(&self, value: f64) -> f64 {
        let share = (value / self.step - self.lowest) / (self.highest - self.lowest);
        BOTTOM - share * (BOTTOM - TOP)
    }

    /// A value of the grid, with as many decimals as the step has.
    fn label(&self, value: f64) -> String {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        format!("{value:.decimals$}")
    }
}

/// A chart while it is drawn.
struct Canvas<'a> {
    plot: &'a Plot,
    scale: Scale,
    body: String,
}

impl Canvas<'_> {
    /// The width that each label has.
    fn room(&self) -> f64 {
        (RIGHT - LEFT) / self.plot.labels.len() as f64
    }

    /// The middle of a label's room.
    fn x(&self, place: usize) -> f64 {
        LEFT + self.room() * (place as f64 + 0.5)
    }

    fn draw_grid(&mut self) {
        for line in self.scale.lowest as i64..=self.scale.highest as i64 {
            let value = line as f64 * self.scale.step;
            let y = self.scale.y(value);
            let colour = if line == 0 { "#555555" } else { "#dddddd" };
            let _ = writeln!(
                self.body,
                "<path d=\"M{LEFT} {y:.1}H{RIGHT}\" stroke=\"{colour}\"/>"
            );
            let label = self.scale.label(value);
            self.write(LEFT - 8.0, y + 4.0, "text-anchor=\"end\"", &label);
        }
    }

    fn draw_labels(&mut self) {
        let plot = self.plot;
        let every = plot.labels.len().div_ceil(MOST_LABELS);
        let y = BOTTOM + 18.0;
        for (place, label) in plot.labels.iter().enumerate().step_by(every) {
            let x = self.x(place);
            let attributes = if plot.labels.len() > MOST_LEVEL_LABELS {
                format!("text-anchor=\"end\" transform=\"rotate(-35 {x:.1} {y})\"")
            } else {
                "text-anchor=\"middle\"".to_owned()
            };
            self.write(x, y, &attributes, &shortened(label));
        }
        let middle = (LEFT + RIGHT) / 2.0;
        let axis = shortened(&plot.axis);
        self.write(middle, HEIGHT - 8.0, "text-anchor=\"middle\"", &axis);
    }

    fn draw_legend(&mut self, index: usize, name: &str) {
        let column_width = (RIGHT - LEFT) / LEGEND_COLUMNS as f64;
        let x = LEFT + (index % LEGEND_COLUMNS) as f64 * column_width;
        let y = 10.0 + (index / LEGEND_COLUMNS) as f64 * 18.0;
        let _ = writeln!(
            self.body,
            "<rect x=\"{x}\" y=\"{y}\" width=\"12\" height=\"12\" fill=\"{}\"/>",
            COLOURS[index]
        );
        self.write(
            x + 16.0,
            y + 10.0,
            "text-anchor=\"start\"",
            &shortened(name),
        );
    }

    fn draw_bars(&mut self, index: usize, values: &[Option<f64>]) {
        let group_width = self.room() * BAR_SHARE;
        let width = group_width / self.plot.series.len() as f64;
        let zero = self.scale.y(0.0);
        for (place, value) in values.iter().enumerate() {
            let Some(value) = *value else {
                continue;
            };
            let x = self.x(place) - group_width / 2.0 + width * index as f64;
            let end = self.scale.y(value);
            let tip = self.tip(place, value);
            let _ = writeln!(
                self.body,
                "<rect x=\"{x:.1}\" y=\"{:.1}\" width=\"{width:.2}\" height=\"{:.1}\" \
                 fill=\"{}\">{tip}</rect>",
                end.min(zero),
                (end - zero).abs(),
                COLOURS[index]
            );
        }
    }

    /// A missing value leaves a gap in the line.
    fn draw_line(&mut self, index: usize, values: &[Option<f64>]) {
        let colour = COLOURS[index];
        let mut path = String::new();
        let mut command = 'M';
        for (place, value) in values.iter().enumerate() {
            let Some(value) = *value else {
                command = 'M';
                continue;
            };
            let x = self.x(place);
            let y = self.scale.y(value);
            let _ = write!(path, "{command}{x:.1} {y:.1}");
            command = 'L';
            let tip = self.tip(place, value);
            let _ = writeln!(
                self.body,
                "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"2.5\" fill=\"{colour}\">{tip}</circle>"
            );
        }
        let _ = writeln!(
            self.body,
            "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\"/>"
        );
    }

    /// What a viewer shows when the pointer rests on a value.
    fn tip(&self, place: usize, value: f64) -> String {
        let label = escaped(&shortened(&self.plot.labels[place]));
        format!("<title>{label}: {value}</title>")
    }

    fn write(&mut self, x: f64, y: f64, attributes: &str, text: &str) {
        let _ = writeln!(
            self.body,
            "<text x=\"{x:.1}\" y=\"{y:.1}\" {attributes}>{}</text>",
            escaped(text)
        );
    }
}

fn shortened(label: &str) -> String {
    let start = text::head(label, LABEL_CHARS);
    if start.len() < label.len() {
        format!("{start}…")
    } else {
        label.to_owned()
    }
}

/// A text as the content of an element. A character that XML forbids becomes a space.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(
            |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
            " ",
        )
}
