//! A program as C99 for one point at a time. Every value has its place in one workspace, so calls share no state.

use super::formula::{self, Dialect, number};
use super::unit::{Array, AxisArrays, Step, Unit, name, outputs, steps};
use super::{Entry, entries, header};
use crate::policy::{Formula, Matrix, Op, Output, Phase, Program, Table, Value};
use crate::store::Solution;
use crate::symbolic::Func;
use std::io::{self, Write};

/// A larger workspace, in numbers, comes from `malloc`.
const LARGEST_ON_STACK: usize = 1 << 13;
const NUMBERS_IN_A_LINE: usize = 6;

pub(super) fn write(solution: &Solution, prefix: &str, out: &mut dyn Write) -> io::Result<()> {
    let (problem, mut file) = (&solution.problem, File::default());
    let entries = entries(solution);
    let present = || entries.iter().filter_map(|entry| Some((entry, entry.program?)));
    let bodies: Vec<_> = present().map(|(entry, program)| file.public_body(entry, program, problem.horizon)).collect();
    write!(out, "{}", header::comment(solution, "//"))?;
    writeln!(out, "\n#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n")?;
    writeln!(out, "#ifdef __cplusplus\nextern \"C\" {{\n#endif\n")?;
    writeln!(out, "// x and u hold {prefix}_dim numbers. A time outside the horizon counts as its nearer end.")?;
    writeln!(out, "// The functions keep no state, so any number of threads may call them. Link with -lm.")?;
    writeln!(out, "extern const int {prefix}_dim;\nextern const double {prefix}_horizon;")?;
    present().try_for_each(|(entry, _)| writeln!(out, "// {}\n{};", entry.meaning, signature(entry, prefix)))?;
    writeln!(out, "\n#ifdef __cplusplus\n}}\n#endif\n")?;
    let horizon = number(problem.horizon.unwrap_or(f64::INFINITY));
    writeln!(out, "const int {prefix}_dim = {};\nconst double {prefix}_horizon = {horizon};\n", problem.dim())?;
    if file.has_tables {
        writeln!(out, "{}", include_str!("table.c"))?;
    }
    for (index, Array { numbers, is_whole, .. }) in file.unit.arrays.iter().enumerate() {
        writeln!(out, "static const {} k{index}[] = {{", if *is_whole { "unsigned" } else { "double" })?;
        for line in numbers.chunks(NUMBERS_IN_A_LINE) {
            let spell = |&x: &f64| if *is_whole { x.to_string() } else { number(x) };
            writeln!(out, "    {},", line.iter().map(spell).collect::<Vec<_>>().join(", "))?;
        }
        writeln!(out, "{}}};", if numbers.is_empty() { "    0\n" } else { "" })?;
    }
    for (index, text) in file.unit.functions.iter().enumerate() {
        write!(out, "\nstatic void routine{index}{text}")?;
    }
    present()
        .zip(bodies)
        .try_for_each(|((entry, _), body)| write!(out, "\n{} {{\n{body}}}\n", signature(entry, prefix)))
}

fn signature(entry: &Entry, prefix: &str) -> String {
    let (result, control) = [("double", ""), ("void", ", double *u"), ("int", "")][entry.output as usize];
    let time = if entry.takes_time { ", double t" } else { "" };
    format!("{result} {prefix}_{}(const double *x{time}{control})", entry.name)
}

fn indented(lines: &[String]) -> String {
    lines.iter().flat_map(|text| text.lines()).map(|line| format!("    {line}\n")).collect()
}

fn each(counter: char, count: usize, body: &str) -> String {
    format!("for (size_t {counter} = 0; {counter} < {count}; {counter}++) {body}")
}

fn block(lines: &[String]) -> String {
    format!("{{\n{}}}", indented(lines))
}

#[derive(Default)]
struct File<'a> {
    unit: Unit<'a>,
    has_tables: bool,
}

impl<'a> File<'a> {
    fn public_body(&mut self, entry: &Entry, program: &'a Program, horizon: Option<f64>) -> String {
        let (function, size) = self.routine(program, entry.output.alone());
        let (mut lines, is_large, dim) = (Vec::new(), size > LARGEST_ON_STACK, program.dim());
        let horizon = horizon.filter(|_| entry.takes_time).map(number);
        let time = match &horizon {
            Some(horizon) => format!("t < 0 ? 0 : t > {horizon} ? {horizon} : t"),
            None => (if entry.takes_time { "t" } else { "0" }).into(),
        };
        let target = if entry.output == Output::Control { "u" } else { "&result" };
        let call = format!("routine{function}(x, {time}, w, {target});");
        lines.extend((entry.output != Output::Control).then(|| "double result = NAN;".into()));
        if is_large {
            lines.push(format!("double *w = (double *)malloc({size} * sizeof *w);\nif (w) {call}"));
            lines.extend((entry.output == Output::Control).then(|| format!("else {}", each('i', dim, "u[i] = NAN;"))));
            lines.push("free(w);".into());
        } else {
            lines.push(format!("double w[{}];\n{call}", size.max(1)));
        }
        let late = horizon.map_or(String::new(), |horizon| format!(" || t < 0 || t > {horizon}"));
        match entry.output {
            Output::Value => lines.push("return result;".into()),
            Output::Outside => lines.push(format!("return !(result <= 0){late};")),
            Output::Control => {}
        }
        indented(&lines)
    }

    /// A function that writes the wanted outputs one after another: its number, and the size of its workspace.
    fn routine(&mut self, program: &'a Program, wanted: [bool; 3]) -> (usize, usize) {
        let (mut lines, mut used, mut size) = (vec!["(void)x, (void)t, (void)w;".into()], 0, 0);
        for step in steps(program, wanted) {
            let place = match step.op {
                Op::State => Some("x".into()),
                Op::Time => Some("&t".into()),
                Op::Constant(numbers) => Some(format!("k{}", self.unit.numbers(numbers, &[]))),
                _ => None,
            };
            for &result in step.results.iter().flatten() {
                lines.push(match &place {
                    Some(place) => format!("const double *{} = {place};", name(result)),
                    None => format!("double *{} = w + {used};", name(result)),
                });
                used += if place.is_some() { 0 } else { program.shape(result).width };
            }
            let (statement, scratch) = self.statement(program, &step, used);
            lines.push(statement);
            size = size.max(used + scratch);
        }
        lines.push(copies(program, "out", outputs(program, wanted)));
        let text = format!("(const double *x, double t, double *w, double *out) {}\n", block(&lines));
        (self.unit.function(text), size)
    }

    /// The code for a step, and how much it needs of the workspace from `free` on.
    fn statement(&mut self, program: &Program, step: &Step<'a>, free: usize) -> (String, usize) {
        let width = |value: Value| program.shape(value).width;
        let (operand, inner) = (|index: usize| name(step.operands[index]), |index: usize| width(step.operands[index]));
        let entry = |index: usize| format!("{}[{}]", operand(index), if inner(index) == 1 { "0" } else { "i" });
        let set = |result: Value, value: String| each('i', width(result), &format!("{}[i] = {value};", name(result)));
        let results = || step.results.iter().flatten().copied();
        let result = results().next().expect("a step has a result");
        let out = name(result);
        let statement = match step.op {
            Op::State | Op::Time | Op::Constant(_) => String::new(),
            Op::Affine { matrix, bias, .. } => self.affine(matrix, bias, &operand(0), &out),
            Op::MatVec { .. } => dense_product(&operand(0), [width(result), inner(1)], &operand(1), "0", &out),
            Op::Concat(pieces) => copies(program, &out, pieces.iter().copied()),
            Op::Arithmetic(kind, ..) => set(result, format!("{} {} {}", entry(0), kind.symbol(), entry(1))),
            Op::Exp(_) => set(result, C::call(Func::Exp, &entry(0))),
            Op::Log(_) => set(result, C::call(Func::Log, &entry(0))),
            Op::Softplus(_) => {
                let part =
                    |result: Value| set(result, C::call([Func::Softplus, Func::Sigmoid][result.part], &entry(0)));
                results().map(part).collect::<Vec<_>>().join("\n")
            }
            Op::Largest(_) => {
                let larger = format!("if ({0} > {out}[0]) {out}[0] = {0};", entry(0));
                format!("{out}[0] = -INFINITY;\n{}", each('i', inner(0), &larger))
            }
            Op::Formula { formula, .. } => {
                let (function, copies) = (self.formula(formula), inner(0) / formula.inputs());
                each('i', copies, &format!("routine{function}({} + i, {out} + i, {copies});", operand(0)))
            }
            Op::Table { table, .. } => self.table(table, step),
            Op::Call { phases, .. } => return self.call(phases, step, inner(0), free),
        };
        (statement, 0)
    }

    fn affine(&mut self, matrix: &'a Matrix, bias: &'a [f64], input: &str, out: &str) -> String {
        let weights = format!("k{}", self.unit.numbers(matrix.weights(), &[]));
        let bias = if bias.is_empty() { "0".into() } else { format!("k{}[i]", self.unit.numbers(bias, &[])) };
        if matrix.is_dense() {
            return dense_product(&weights, [matrix.rows(), matrix.columns()], input, &bias, out);
        }
        let [starts, indices] =
            [matrix.starts(), matrix.indices()].map(|list| self.unit.indices(list.iter().copied(), &[]));
        let entries = format!("for (size_t j = k{starts}[i]; j < k{starts}[i + 1]; j++)");
        row_sums(matrix.rows(), &bias, &format!("{entries} sum += {weights}[j] * {input}[k{indices}[j]];"), out)
    }

    fn formula(&mut self, formula: &Formula) -> usize {
        let (mut lines, outputs) = formula::lines::<C>(formula);
        lines.insert(0, "(void)in;".into());
        lines.extend(outputs.iter().enumerate().map(|(index, output)| format!("out[{index} * copies] = {output};")));
        self.unit.function(format!("(const double *in, double *out, size_t copies) {}\n", block(&lines)))
    }

    fn table(&mut self, table: &'a Table, step: &Step) -> String {
        self.has_tables = true;
        let (values, arrays) = self.unit.table(table);
        let axis = |(index, AxisArrays { nodes, powers, density }): (usize, &AxisArrays)| {
            let (axis, argument) = (&table.axes()[index], name(step.operands[index]));
            let sizes = format!("{}, {}, {density}", axis.nodes().len(), axis.order());
            format!("{{k{nodes}, k{powers}, {sizes}, {argument}[0]}}")
        };
        let axes: Vec<_> = arrays.iter().enumerate().map(axis).collect();
        let parts: Vec<_> = step.results.iter().map(|result| result.map_or("NULL".into(), name)).collect();
        block(&[
            format!("const Axis axes[] = {{{}}};", axes.join(", ")),
            format!("double *const parts[] = {{{}}};", parts.join(", ")),
            format!("look_up(k{values}, {}, axes, {}, parts);", table.channels(), axes.len()),
        ])
    }

    /// Each copy's point, and then its results, lie at `free`. The callee's workspace follows.
    fn call(&mut self, phases: &'a [Phase], step: &Step, width: usize, free: usize) -> (String, usize) {
        let dim = phases[0].program.dim();
        let (copies, own, mut scratch) = (width / dim, 2 * dim + 2, 0);
        let mut lines = vec![each('i', dim, &format!("w[{free} + i] = {}[i * {copies} + c];", name(step.operands[0])))];
        for (index, phase) in phases.iter().enumerate() {
            let (function, size) = self.routine(&phase.program, step.wanted());
            let test = phases.get(index + 1).map_or(String::new(), |next| format!("if (t < {}) ", number(next.from)));
            let call = format!("routine{function}(w + {free}, t, w + {}, w + {});", free + own, free + dim);
            lines.push(format!("{}{test}{call}", if index > 0 { "else " } else { "" }));
            scratch = scratch.max(size);
        }
        let mut from = free + dim;
        for &result in step.results.iter().flatten() {
            let count = if result.part == Output::Control as usize { dim } else { 1 };
            lines.push(each('i', count, &format!("{}[i * {copies} + c] = w[{from} + i];", name(result))));
            from += count;
        }
        (each('c', copies, &block(&lines)), own + scratch)
    }
}

/// Copies `values` one after another to `out`.
fn copies(program: &Program, out: &str, values: impl Iterator<Item = Value>) -> String {
    let mut from = 0;
    let copy = |value: Value| {
        let width = program.shape(value).width;
        from += width;
        format!("memcpy({out} + {}, {}, {width} * sizeof(double));\n", from - width, name(value))
    };
    values.map(copy).collect()
}

fn dense_product(matrix: &str, [rows, columns]: [usize; 2], input: &str, bias: &str, out: &str) -> String {
    row_sums(rows, bias, &each('j', columns, &format!("sum += {matrix}[i * {columns} + j] * {input}[j];")), out)
}

fn row_sums(rows: usize, bias: &str, terms: &str, out: &str) -> String {
    each('i', rows, &block(&[format!("double sum = {bias};"), terms.into(), format!("{out}[i] = sum;")]))
}

struct C;

impl Dialect for C {
    fn input(index: usize) -> String {
        format!("in[{index} * copies]")
    }

    fn call(func: Func, x: &str) -> String {
        match func {
            Func::Abs => format!("fabs({x})"),
            Func::Softplus => format!("({x} > 0 ? {x} : 0) + log1p(exp(-fabs({x})))"),
            Func::Sigmoid => format!("1 / (1 + exp(-{x}))"),
            _ => format!("{}({x})", func.name()),
        }
    }

    fn sqrt(base: &str) -> String {
        format!("sqrt({base})")
    }

    fn pow(base: &str, exponent: &str) -> String {
        format!("pow({base}, {exponent})")
    }

    fn select(test: &str, positive: &str, otherwise: &str) -> String {
        format!("{test} > 0 ? {positive} : {otherwise}")
    }

    fn spread(number: String) -> String {
        number
    }

    fn assign(name: &str, value: &str) -> String {
        format!("const double {name} = {value};")
    }
}
