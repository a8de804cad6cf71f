//! The arrays and the functions of an export, each kept once however often it is asked for.

use super::formula::number;
use crate::policy::{Op, Program, Table, Value};
use rustc_hash::{FxHashMap, FxHasher};
use std::borrow::Cow;
use std::hash::{Hash, Hasher};

pub(super) struct Array<'a> {
    pub numbers: Cow<'a, [f64]>,
    pub shape: Vec<usize>,
    /// Whether the numbers are indices.
    pub is_whole: bool,
}

#[derive(Default)]
pub(super) struct Unit<'a> {
    pub arrays: Vec<Array<'a>>,
    /// The text of each function after its name. A function calls only earlier ones.
    pub functions: Vec<String>,
    by_opening: FxHashMap<u64, Vec<usize>>,
    by_text: FxHashMap<String, usize>,
}

/// An axis of a table, as the numbers of its arrays.
pub(super) struct AxisArrays {
    pub nodes: usize,
    pub powers: usize,
    /// The cells in a unit of length, or 0 if the nodes are not even.
    pub density: String,
}

impl<'a> Unit<'a> {
    /// The number of the array.
    pub fn numbers(&mut self, numbers: impl Into<Cow<'a, [f64]>>, shape: &[usize]) -> usize {
        self.array(Array { numbers: numbers.into(), shape: shape.to_vec(), is_whole: false })
    }

    pub fn indices(&mut self, indices: impl IntoIterator<Item = u32>, shape: &[usize]) -> usize {
        let numbers = indices.into_iter().map(f64::from).collect();
        self.array(Array { numbers, shape: shape.to_vec(), is_whole: true })
    }

    fn array(&mut self, array: Array<'a>) -> usize {
        let mut hasher = FxHasher::default();
        (&array.shape, array.is_whole).hash(&mut hasher);
        array.numbers.iter().take(64).for_each(|number| number.to_bits().hash(&mut hasher));
        let alike = self.by_opening.entry(hasher.finish()).or_default();
        let is_same = |&index: &usize| {
            let Array { numbers, shape, is_whole } = &self.arrays[index];
            (shape, is_whole, numbers) == (&array.shape, &array.is_whole, &array.numbers)
        };
        alike.iter().copied().find(is_same).unwrap_or_else(|| {
            alike.push(self.arrays.len());
            self.arrays.push(array);
            self.arrays.len() - 1
        })
    }

    /// The number of the function.
    pub fn function(&mut self, text: String) -> usize {
        *self.by_text.entry(text).or_insert_with_key(|text| {
            self.functions.push(text.clone());
            self.functions.len() - 1
        })
    }

    /// The array of the values, and those of the axes.
    pub fn table(&mut self, table: &'a Table) -> (usize, Vec<AxisArrays>) {
        let lengths = table.axes().iter().map(|axis| axis.nodes().len());
        let values = self.numbers(table.values(), &[table.channels()].into_iter().chain(lengths).collect::<Vec<_>>());
        let axes = table.axes().iter().enumerate().map(|(index, axis)| {
            let ((powers, density), order) = (table.polynomials(index), axis.order());
            let shape = [powers.len() / (order * order), order, order];
            let nodes = self.numbers(axis.nodes(), &[axis.nodes().len()]);
            AxisArrays { nodes, powers: self.numbers(powers, &shape), density: number(density.unwrap_or(0.0)) }
        });
        (values, axes.collect())
    }
}

/// An operation that the wanted outputs need.
pub(super) struct Step<'a> {
    pub op: &'a Op,
    pub operands: Vec<Value>,
    /// `None` for a result that nothing needs.
    pub results: Vec<Option<Value>>,
}

impl Step<'_> {
    /// What a call wants of its programs.
    pub fn wanted(&self) -> [bool; 3] {
        std::array::from_fn(|part| self.results[part].is_some())
    }
}

pub(super) fn steps(program: &Program, wanted: [bool; 3]) -> impl Iterator<Item = Step<'_>> {
    let all = program.ops().iter().zip(program.needed(wanted)).enumerate();
    all.filter(|(_, (_, needed))| needed.contains(&true)).map(|(index, (op, needed))| {
        let results = needed.iter().enumerate().map(|(part, need)| need.then_some(Value { op: index, part }));
        Step { op, operands: op.operands(), results: results.collect() }
    })
}

pub(super) fn outputs(program: &Program, wanted: [bool; 3]) -> impl Iterator<Item = Value> {
    program.outputs().into_iter().zip(wanted).filter_map(|(value, wanted)| wanted.then_some(value))
}

pub(super) fn name(Value { op, part }: Value) -> String {
    if part == 0 { format!("v{op}") } else { format!("v{op}_{part}") }
}
