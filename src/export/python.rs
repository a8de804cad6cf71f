//! A program as NumPy code. `runtime.py` holds what every export shares, and `k` there holds the constants.

use super::formula::{self, Dialect, number};
use super::unit::{Array, AxisArrays, Step, Unit, name, outputs, steps};
use super::{Entry, entries, header};
use crate::policy::{Formula, Matrix, Op, Program, Value};
use crate::store::Solution;
use crate::symbolic::Func;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// The numbers that one chunk of points may hold at once.
const CHUNK_NUMBERS: usize = 1 << 21;

pub(super) fn write(solution: &Solution, out: &mut dyn Write) -> io::Result<()> {
    let (problem, mut unit) = (&solution.problem, Unit::default());
    let public = entries(solution).map(|entry| public_function(&entry, &mut unit));
    write!(out, "{}{}", header::comment(solution, "#"), include_str!("runtime.py"))?;
    let horizon = number(problem.horizon.unwrap_or(f64::INFINITY));
    writeln!(out, "\n\nDIM = {}\nT = {horizon}\nBETA = {}", problem.dim(), number(problem.beta))?;
    public.iter().try_for_each(|text| write!(out, "\n\n{text}"))?;
    for (index, text) in unit.functions.iter().enumerate() {
        write!(out, "\n\ndef _f{index}{text}")?;
    }
    writeln!(out, "\n\n_CONSTANTS += [")?;
    for Array { numbers, shape, is_whole } in &unit.arrays {
        write!(out, "    _decode(\"<{}8\", {shape:?}, \"", if *is_whole { 'i' } else { 'f' })?;
        // Three numbers fill whole groups of base 64, so the pieces join without padding.
        for piece in numbers.chunks(3 << 12) {
            let bytes = piece.iter().map(|&x| if *is_whole { (x as i64).to_le_bytes() } else { x.to_le_bytes() });
            out.write_all(STANDARD.encode(bytes.collect::<Vec<_>>().as_flattened()).as_bytes())?;
        }
        writeln!(out, "\"),")?;
    }
    writeln!(out, "]")
}

fn public_function<'a>(entry: &Entry<'a>, unit: &mut Unit<'a>) -> String {
    let (parameter, time, horizon) = if entry.takes_time { (", t: Any", "t", "T") } else { ("", "0.0", "INFINITY") };
    let body = match entry.program {
        None => "raise ValueError(\"this solution has no long-run control\")".into(),
        Some(program) => {
            let (function, size) = routine(program, entry.output.alone(), unit);
            let chunk = (CHUNK_NUMBERS / size.max(1)).clamp(64, 8192);
            let ending = ["False)", "True)", "False) > 0"][entry.output as usize];
            format!("return _run(_f{function}, x, {time}, DIM, {horizon}, {chunk}, {ending}")
        }
    };
    format!("def {}(x: Any{parameter}) -> Any:\n    \"\"\"{}\"\"\"\n    {body}\n", entry.name, entry.meaning)
}

/// The number of the function, and how many numbers it holds for each point.
fn routine<'a>(program: &'a Program, wanted: [bool; 3], unit: &mut Unit<'a>) -> (usize, usize) {
    let (mut text, mut size) = (String::from("(k: _NumPy, x: _Array, t: _Array) -> list[_Array]:\n"), 0);
    for step in steps(program, wanted) {
        let results = || step.results.iter().flatten().copied();
        size += results().map(|value| program.shape(value).width).sum::<usize>();
        let expression = expression(program, &step, unit, &mut size);
        let is_list = step.results.len() > 1;
        text += &format!("    {} = {expression}\n", if is_list { list(results()) } else { names(results()) });
    }
    text += &format!("    return {}\n", list(outputs(program, wanted)));
    (unit.function(text), size)
}

fn names(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

fn list(values: impl IntoIterator<Item = Value>) -> String {
    format!("[{}]", names(values))
}

/// Adds to `size` the numbers a point that the expression holds while it runs.
fn expression<'a>(program: &Program, step: &Step<'a>, unit: &mut Unit<'a>, size: &mut usize) -> String {
    let operand = |index: usize| name(step.operands[index]);
    let width = |index: usize| program.shape(step.operands[index]).width;
    let parts = || step.results.iter().flatten().map(|value| value.part);
    match step.op {
        Op::State => "x".into(),
        Op::Time => "t".into(),
        Op::Constant(numbers) => format!("k[{}]", unit.numbers(numbers, &[numbers.len(), 1])),
        Op::Affine { matrix, bias, .. } => {
            *size += if matrix.is_dense() { 0 } else { matrix.weights().len() };
            let product = product(matrix, &operand(0), unit);
            if bias.is_empty() { product } else { format!("{product} + k[{}]", unit.numbers(bias, &[bias.len(), 1])) }
        }
        Op::MatVec { .. } => format!("_mat_vec(k, {}, {})", operand(0), operand(1)),
        Op::Concat(pieces) => format!("_stack(k, {})", list(pieces.iter().copied())),
        Op::Arithmetic(kind, ..) => format!("{} {} {}", operand(0), kind.symbol(), operand(1)),
        Op::Exp(_) => Python::call(Func::Exp, &operand(0)),
        Op::Log(_) => Python::call(Func::Log, &operand(0)),
        Op::Softplus(_) => {
            let calls = parts().map(|part| Python::call([Func::Softplus, Func::Sigmoid][part], &operand(0)));
            format!("[{}]", calls.collect::<Vec<_>>().join(", "))
        }
        Op::Largest(_) => format!("k.xp.amax({}, 0)[None]", operand(0)),
        Op::Formula { formula, .. } => {
            let (inputs, input) = (formula.inputs(), operand(0));
            *size += formula.graph().node_count() * width(0) / inputs;
            format!("_f{}(k, {input}.reshape({inputs}, -1, {input}.shape[1]))", formula_function(formula, unit))
        }
        Op::Table { table, .. } => {
            let orders = || table.axes().iter().map(|axis| axis.order());
            *size +=
                table.channels() * orders().product::<usize>() + orders().map(|order| order * order).sum::<usize>();
            let (values, axes) = unit.table(table);
            let axis = |(index, AxisArrays { nodes, powers, density }): (usize, &AxisArrays)| {
                format!("(k[{nodes}], k[{powers}], {density}, {}[0])", operand(index))
            };
            let axes: Vec<_> = axes.iter().enumerate().map(axis).collect();
            format!("_table(k, k[{values}], [{}], {:?})", axes.join(", "), parts().collect::<Vec<_>>())
        }
        Op::Call { phases, .. } => {
            let dim = phases[0].program.dim();
            let found: Vec<_> = phases.iter().map(|phase| routine(&phase.program, step.wanted(), unit)).collect();
            *size += found.iter().map(|found| found.1).max().unwrap_or(0) * width(0) / dim;
            let pairs =
                phases.iter().zip(found).map(|(phase, found)| format!("({}, _f{})", number(phase.from), found.0));
            format!("_call(k, [{}], {dim}, {}, t)", pairs.collect::<Vec<_>>().join(", "), operand(0))
        }
    }
}

/// A sparse matrix is applied by groups of rows with equally many entries.
fn product<'a>(matrix: &'a Matrix, input: &str, unit: &mut Unit<'a>) -> String {
    let (rows, starts) = (matrix.rows(), matrix.starts());
    if matrix.is_dense() {
        return format!("k[{}] @ {input}", unit.numbers(matrix.weights(), &[rows, matrix.columns()]));
    }
    if starts.iter().copied().eq(0..=rows as u32) && matrix.weights().iter().all(|&weight| weight == 1.0) {
        return format!("{input}[k[{}]]", unit.indices(matrix.indices().iter().copied(), &[rows]));
    }
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    (0..rows).for_each(|row| groups.entry((starts[row + 1] - starts[row]) as usize).or_default().push(row));
    let mut places = vec![0; rows];
    groups.values().flatten().zip(0..).for_each(|(&row, place)| places[row] = place);
    let group = |(&length, members): (&usize, &Vec<usize>)| {
        let entries = || members.iter().flat_map(|&row| starts[row] as usize..starts[row + 1] as usize);
        let indices = unit.indices(entries().map(|entry| matrix.indices()[entry]), &[members.len(), length]);
        let weights: Vec<_> = entries().map(|entry| matrix.weights()[entry]).collect();
        let weights = unit.numbers(weights, &[members.len(), length]);
        format!("k.xp.einsum(\"rl,rln->rn\", k[{weights}], {input}[k[{indices}]])")
    };
    match &groups.iter().map(group).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        all => format!("_stack(k, [{}])[k[{}]]", all.join(", "), unit.indices(places, &[rows])),
    }
}

fn formula_function(formula: &Formula, unit: &mut Unit) -> usize {
    let (lines, outputs) = formula::lines::<Python>(formula);
    let result = format!("    return k.xp.concatenate([{}])\n", outputs.join(", "));
    unit.function(format!("(k: _NumPy, x: _Array) -> _Array:\n{}{result}", lines.concat()))
}

struct Python;

impl Dialect for Python {
    fn input(index: usize) -> String {
        format!("x[{index}]")
    }

    fn call(func: Func, argument: &str) -> String {
        match func {
            Func::Erf | Func::Softplus | Func::Sigmoid => format!("k.{}({argument})", func.name()),
            Func::Atan => format!("k.xp.arctan({argument})"),
            _ => format!("k.xp.{}({argument})", func.name()),
        }
    }

    fn sqrt(base: &str) -> String {
        format!("{base} ** 0.5")
    }

    fn pow(base: &str, exponent: &str) -> String {
        format!("{base} ** {exponent}")
    }

    fn select(test: &str, positive: &str, otherwise: &str) -> String {
        format!("k.xp.where({test} > 0, {positive}, {otherwise})")
    }

    fn spread(number: String) -> String {
        format!("k.xp.full_like(x[0], {number})")
    }

    fn assign(name: &str, value: &str) -> String {
        format!("    {name} = {value}\n")
    }
}
