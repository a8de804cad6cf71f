//! One plot as SVG: a frame with two axes, and what is drawn in it.

use super::axis::{Axis, short};
use super::{SIGNATURE, contour, escaped};

const WIDTH: usize = 450;
const HEIGHT: usize = 400;

/// The frame's left and top edge, and its width and height, which are equal so that a circle can look like one.
const LEFT: f64 = 60.0;
const TOP: f64 = 48.0;
const SIDE: f64 = 308.0;

pub const CONTROLLED: &str = "#d9480f";
pub const FREE: &str = "#343a40";
pub const SERIES: [&str; 6] = ["#1864ab", "#2b8a3e", "#d9480f", "#862e9c", "#0b7285", "#a61e4d"];

/// From low to high. All are light enough for dark lines to show on them.
const SHADES: [[f64; 3]; 4] =
    [[255.0, 253.0, 231.0], [209.0, 236.0, 206.0], [146.0, 205.0, 212.0], [116.0, 152.0, 201.0]];
const BANDS: usize = 11;

#[derive(Clone)]
pub struct Plot {
    title: String,
    pub x: Axis,
    pub y: Axis,
    /// Marks that are cut off at the frame.
    inside: String,
    outside: String,
    legend: Vec<(String, &'static str)>,
}

impl Plot {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Plot {
        Plot { title: title.into(), x, y, inside: String::new(), outside: String::new(), legend: Vec::new() }
    }

    fn pixel(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        on_screen([self.x.share(x), self.y.share(y)])
    }

    /// A line through the points, with a gap at each that is not finite.
    pub fn line(&mut self, points: impl IntoIterator<Item = [f64; 2]>, colour: &str, width: f64, opacity: f64) {
        let path = path(points.into_iter().map(|point| self.pixel(point)));
        self.inside += &format!(
            r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-opacity="{opacity}"/>"#
        );
    }

    pub fn area(&mut self, outline: impl IntoIterator<Item = [f64; 2]>, colour: &str) {
        let path = path(outline.into_iter().map(|point| self.pixel(point)));
        self.inside += &format!(r#"<path d="{path}Z" fill="{colour}" fill-opacity="0.18"/>"#);
    }

    pub fn dot(&mut self, point: [f64; 2], colour: &str, radius: f64) {
        if let Some([x, y]) = Some(self.pixel(point)).filter(|pixel| pixel.iter().all(|at| at.is_finite())) {
            self.inside += &format!(
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}" stroke="white" stroke-width="0.8"/>"#
            );
        }
    }

    /// A dashed line right across the frame, upright for axis 0 and level for axis 1.
    pub fn rule(&mut self, axis: usize, value: f64, label: &str) {
        let at = self.pixel([value; 2])[axis];
        let (ends, [x, y], anchor) = match axis {
            0 if at > SIDE / 2.0 => ([[at, 0.0], [at, SIDE]], [at - 5.0, 14.0], "end"),
            0 => ([[at, 0.0], [at, SIDE]], [at + 5.0, 14.0], "start"),
            _ => ([[0.0, at], [SIDE, at]], [5.0, at - 5.0], "start"),
        };
        self.inside += &format!(r#"<path d="{}" stroke="{FREE}" stroke-dasharray="5 4"/>"#, path(ends));
        self.inside += &text([x, y], anchor, label, "");
    }

    pub fn key(&mut self, label: impl Into<String>, colour: &'static str) {
        self.legend.push((label.into(), colour));
    }

    /// Filled contours of values on a square grid that spans the frame, with their scale beside it.
    /// The bands are chosen for the nodes that are not `flagged`, if there are enough of those.
    pub fn contours(&mut self, values: &[f64], flagged: &[bool]) {
        let trusted: Vec<f64> =
            values.iter().zip(flagged).filter(|(_, flag)| !**flag).map(|(value, _)| *value).collect();
        let levels = contour::levels(if trusted.len() > 10 * BANDS { &trusted } else { values }, BANDS);
        let height = SIDE / (levels.len() + 1) as f64;
        for (band, level) in [f64::NEG_INFINITY].iter().chain(&levels).enumerate() {
            let (colour, top) =
                (shade(band as f64 / levels.len().max(1) as f64), TOP + SIDE - (band + 1) as f64 * height);
            self.region(
                values,
                *level,
                &format!(r#"fill="{colour}" stroke="white" stroke-opacity="0.5" stroke-width="0.6""#),
            );
            self.outside += &format!(
                r#"<rect x="{}" y="{top:.1}" width="11" height="{height:.1}" fill="{colour}"/>"#,
                LEFT + SIDE + 8.0
            );
            let (label, y) = match band {
                0 if levels.is_empty() => (short(values[0], 4), top + height / 2.0),
                0 => continue,
                _ => (short(*level, 9), top + height),
            };
            self.outside += &text([LEFT + SIDE + 23.0, y + 4.0], "start", &label, r#" font-size="11""#);
        }
    }

    /// Greys out the nodes of a square grid that are `flagged`.
    pub fn veil(&mut self, flagged: &[bool], label: &str) {
        if flagged.contains(&true) {
            let values: Vec<f64> = flagged.iter().map(|&flag| f64::from(flag)).collect();
            self.region(&values, 0.5, r##"fill="#dee2e6" fill-opacity="0.8""##);
            self.key(label, "#ced4da");
        }
    }

    fn region(&mut self, values: &[f64], level: f64, style: &str) {
        let closed = |outline: Vec<[f64; 2]>| path(outline.into_iter().map(on_screen)) + "Z";
        let outlines: String =
            contour::outlines(values, level).into_iter().filter(|outline| outline.len() > 2).map(closed).collect();
        self.inside += &format!(r#"<path d="{outlines}" fill-rule="evenodd" {style}/>"#);
    }

    /// An arrow at each point. Its length grows as the root of its vector's, so that weak ones still show.
    pub fn arrows(&mut self, arrows: &[([f64; 2], [f64; 2])], longest: f64) {
        let slant = |[u, v]: [f64; 2]| [u / self.x.length(), -v / self.y.length()];
        let sizes = arrows.iter().map(|(_, vector)| slant(*vector)).map(|[u, v]| u.hypot(v));
        let typical = super::axis::quantiles(sizes, [0.85]).pop().unwrap_or_default();
        let mut marks = String::new();
        for &(point, vector) in arrows {
            let ([x, y], [u, v]) = (self.pixel(point), slant(vector));
            let scale = longest * SIDE * (u.hypot(v) / typical).min(1.0).sqrt() / u.hypot(v);
            let at =
                |along: f64, across: f64| [x + scale * (along * u - across * v), y + scale * (along * v + across * u)];
            marks += &path([at(-0.5, 0.0), at(0.5, 0.0), [f64::NAN; 2], at(0.2, 0.17), at(0.5, 0.0), at(0.2, -0.17)]);
        }
        self.inside +=
            &format!(r#"<path d="{marks}" fill="none" stroke="{FREE}" stroke-width="1.1" stroke-linecap="round"/>"#);
    }

    /// The marks of the whole plot, with its top left corner at the origin.
    fn marks(&self) -> String {
        let (bottom, middle) = (TOP + SIDE, LEFT + SIDE / 2.0);
        let (mut grid, mut ticks, mut words) = (String::new(), String::new(), String::new());
        for (share, label) in self.x.ticks() {
            let x = LEFT + share * SIDE;
            (grid, ticks) = (grid + &path([[x, TOP], [x, bottom]]), ticks + &path([[x, bottom], [x, bottom + 4.0]]));
            words += &text([x, bottom + 17.0], "middle", &label, "");
        }
        for (share, label) in self.y.ticks() {
            let y = bottom - share * SIDE;
            (grid, ticks) = (grid + &path([[LEFT, y], [LEFT + SIDE, y]]), ticks + &path([[LEFT - 4.0, y], [LEFT, y]]));
            words += &text([LEFT - 7.0, y + 4.0], "end", &label, "");
        }
        words += &text([LEFT, 19.0], "start", &self.title, r#" font-size="14" font-weight="600""#);
        words += &text([middle, bottom + 35.0], "middle", &self.x.label, "");
        words += &text([-TOP - SIDE / 2.0, 13.0], "middle", &self.y.label, r#" transform="rotate(-90)""#);
        let mut x = LEFT;
        for (label, colour) in &self.legend {
            words += &format!(r#"<rect x="{x}" y="32" width="12" height="5" rx="2" fill="{colour}"/>"#);
            words += &text([x + 16.0, 39.0], "start", label, "");
            x += 28.0 + 6.5 * label.chars().count() as f64;
        }
        let frame = format!(r#"x="{LEFT}" y="{TOP}" width="{SIDE}" height="{SIDE}""#);
        let Plot { inside, outside, .. } = self;
        format!(
            r##"<path d="{grid}" stroke="#e9ecef"/><svg {frame} stroke-linejoin="round">{inside}</svg>
<rect {frame} fill="none" stroke="#868e96"/><path d="{ticks}" stroke="#868e96"/>{outside}{words}"##
        )
    }
}

/// One picture of several plots. It serves as a file, and inside a page.
pub fn side_by_side<'a>(plots: impl IntoIterator<Item = &'a Plot>) -> String {
    let plots: Vec<&Plot> = plots.into_iter().collect();
    let titles = escaped(&plots.iter().map(|plot| &*plot.title).collect::<Vec<_>>().join("; "));
    let placed = |(place, plot): (usize, &&Plot)| {
        format!("<g transform=\"translate({})\">{}</g>\n", place * WIDTH, plot.marks())
    };
    let (width, marks): (usize, String) = (plots.len() * WIDTH, plots.iter().enumerate().map(placed).collect());
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" viewBox="0 0 {width} {HEIGHT}">{SIGNATURE}
<title>{titles}</title><rect width="{width}" height="{HEIGHT}" fill="white"/>
<g font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" fill="#212529">{marks}</g></svg>
"##
    )
}

fn on_screen([x, y]: [f64; 2]) -> [f64; 2] {
    [x * SIDE, (1.0 - y) * SIDE]
}

fn path(pixels: impl IntoIterator<Item = [f64; 2]>) -> String {
    let (mut path, mut is_drawing) = (String::new(), false);
    for pixel in pixels {
        let is_finite = pixel.iter().all(|at| at.is_finite());
        if is_finite {
            let [x, y] = pixel.map(|at| (at.clamp(-1e5, 1e5) * 10.0).round() / 10.0 + 0.0);
            path += &format!("{}{x} {y}", if is_drawing { " " } else { "M" });
        }
        is_drawing = is_finite;
    }
    path
}

fn text([x, y]: [f64; 2], anchor: &str, words: &str, style: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}"{style}>{}</text>"#, escaped(words))
}

fn shade(share: f64) -> String {
    let place = share * (SHADES.len() - 1) as f64;
    let below = (place as usize).min(SHADES.len() - 2);
    let mix = |channel: usize| {
        SHADES[below][channel] + (place - below as f64) * (SHADES[below + 1][channel] - SHADES[below][channel])
    };
    format!("#{:02x}{:02x}{:02x}", mix(0) as u8, mix(1) as u8, mix(2) as u8)
}
