//! One family of softplus units: its share of the jet, and of each point's derivatives by the weights.

use dfdx::prelude::PermuteTo;

use super::design::Family;
use super::jet::{Inputs, Jet};
use super::rows::{LANES, Matrix, Row, ZERO, add_product, add_scaled, matrix, product, row};
use super::wiring::{Function, Ports};
use crate::numeric::simd;

/// Units times clusters in one product: enough to hide a call's overhead, few enough to stay in the cache.
const TILE: usize = 96;

pub struct Layer {
    weights: Matrix,
    /// For each unit and pair of inputs, what their gradients' product adds to the square of the unit's gradient.
    squares: Matrix,
}

/// Each unit's softplus and sigmoid on the clusters of one tile.
pub struct Activations(Vec<Row>, Vec<Row>);

/// A family, with all that it reads at some points.
pub struct Site<'a> {
    pub family: &'a Family,
    pub layer: &'a Layer,
    pub ports: &'a Ports,
    pub features: &'a [Function],
    pub inputs: &'a Inputs,
    /// For each unit, its outer weight at the points' times, and the slope of that.
    pub outer: &'a [[Row; 2]],
}

/// The second derivative of `inner[a] * inner[b]` in [`Layer::squares`].
fn pair_factor(family: &Family, (a, b): (usize, usize)) -> f64 {
    family.scales[a].1 * family.scales[b].1 * if a == b { 1.0 } else { 2.0 }
}

impl Layer {
    pub fn new(family: &Family, ports: &Ports) -> Self {
        let squares = |unit: &Vec<f64>| {
            ports.pairs.iter().map(|&(a, b)| unit[a] * unit[b] * pair_factor(family, (a, b))).collect::<Vec<_>>()
        };
        Layer {
            weights: matrix(family.inner.len(), family.inner[0].len(), family.inner.concat()),
            squares: matrix(family.inner.len(), ports.pairs.len(), family.inner.iter().flat_map(squares).collect()),
        }
    }
}

impl Site<'_> {
    fn tiles(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let count = self.family.clusters.len();
        let size = count.div_ceil(count.div_ceil(TILE.div_ceil(self.family.inner.len())));
        (0..count).step_by(size).map(move |first| first..count.min(first + size))
    }

    /// The slot of the log time among a unit's inner weights.
    fn time_slot(&self) -> usize {
        self.family.inner[0].len() - 2
    }

    /// What the units see, slot by slot.
    #[inline(always)]
    fn seen(&self, tile: std::ops::Range<usize>) -> Vec<Row> {
        let clusters = &self.family.clusters[tile.clone()];
        let mut seen = Vec::with_capacity(self.family.inner[0].len() * clusters.len());
        for (slot, &(centre, gain)) in self.family.scales.iter().enumerate() {
            for (cluster, features) in clusters.iter().zip(&self.ports.features[tile.clone()]) {
                let (value, sign) = (&self.inputs.rows[self.features[features[slot]].value], cluster.inputs[slot].1);
                seen.push(row(|lane| (sign * value[lane] - centre) * gain));
            }
        }
        for slot in 0..clusters[0].traits.len() {
            seen.extend(clusters.iter().map(|cluster| [cluster.traits[slot]; LANES]));
        }
        if let Some([phase, _]) = &self.inputs.times.phase {
            seen.resize(seen.len() + clusters.len(), *phase);
        }
        seen.resize(seen.len() + clusters.len(), [1.0; LANES]);
        seen
    }

    #[inline(always)]
    fn gram(&self, cluster: usize, pair: usize) -> (f64, &Row) {
        let (inputs, (a, b)) = (&self.family.clusters[cluster].inputs, self.ports.pairs[pair]);
        (inputs[a].1 * inputs[b].1, &self.inputs.rows[self.ports.grams[cluster][pair]])
    }

    /// Adds to the jet, except for what the chain rule makes of the `slopes` along the features.
    #[inline(always)]
    pub fn forward(&self, jet: &mut Jet, slopes: &mut [Row], mut kept: Option<&mut Vec<Activations>>) {
        let (mut values, mut back) = (Vec::new(), Vec::new());
        for tile in self.tiles() {
            let width = tile.len();
            product(&self.layer.weights, self.seen(tile.clone()), &mut values);
            let [mut first, mut second] = [(); 2].map(|_| Vec::with_capacity(values.len()));
            let mut sigmoids = Vec::new();
            for (values, [outer, outer_slope]) in values.chunks_mut(width).zip(self.outer) {
                let mut total = ZERO;
                for value in values {
                    let mut sigmoid = ZERO;
                    for lane in 0..LANES {
                        (value[lane], sigmoid[lane]) = simd::softplus_and_sigmoid(value[lane]);
                    }
                    add_scaled(&mut total, 1.0, value);
                    first.push(row(|lane| outer[lane] * sigmoid[lane]));
                    second.push(row(|lane| outer[lane] * sigmoid[lane] * (1.0 - sigmoid[lane])));
                    if kept.is_some() {
                        sigmoids.push(sigmoid);
                    }
                }
                add_product(&mut jet.0[Jet::VALUE], 1.0, outer, &total);
                add_product(&mut jet.0[Jet::RATE], 1.0, outer_slope, &total);
            }
            product(&self.layer.weights.clone().permute::<_, dfdx::shapes::Axes2<1, 0>>(), first, &mut back);
            for (at, cluster) in tile.clone().enumerate() {
                for (slot, &(_, sign)) in self.family.clusters[cluster].inputs.iter().enumerate() {
                    let slope = &mut slopes[self.ports.features[cluster][slot]];
                    add_scaled(slope, sign * self.family.scales[slot].1, &back[slot * width + at]);
                }
                if let Some([_, speed]) = &self.inputs.times.phase {
                    add_product(&mut jet.0[Jet::RATE], 1.0, speed, &back[self.time_slot() * width + at]);
                }
            }
            product(&self.layer.squares.clone().permute::<_, dfdx::shapes::Axes2<1, 0>>(), second, &mut back);
            for (index, bend) in back.iter().enumerate() {
                let (sign, gram) = self.gram(tile.start + index % width, index / width);
                add_product(&mut jet.0[Jet::LAPLACIAN], sign, gram, bend);
            }
            if let Some(kept) = &mut kept {
                kept.push(Activations(std::mem::take(&mut values), sigmoids));
            }
        }
    }

    /// Differentiates the inner product of the jet with `pull`. `pulled` is that product for each feature's
    /// derivatives. Adds to `inner` the derivatives by the inner weights, and returns for each unit the sum of
    /// its values and that of its pulled derivatives.
    #[inline(always)]
    pub fn backward(&self, kept: &[Activations], pull: &Jet, pulled: &[Row], inner: &mut [Row]) -> Vec<[Row; 2]> {
        let (slots, inputs) = (self.family.inner[0].len(), self.family.scales.len());
        let (mut sums, mut along, mut across) = (vec![[ZERO; 2]; self.outer.len()], Vec::new(), Vec::new());
        let (on_value, on_rate, on_laplacian) = (pull.value(), pull.rate(), pull.laplacian());
        for (tile, Activations(values, sigmoids)) in self.tiles().zip(kept) {
            let (width, seen) = (tile.len(), self.seen(tile.clone()));
            let mut moved = vec![ZERO; seen.len()];
            let mut grams = vec![ZERO; self.ports.pairs.len() * width];
            for (at, cluster) in tile.enumerate() {
                for (slot, &(_, sign)) in self.family.clusters[cluster].inputs.iter().enumerate() {
                    let gain = sign * self.family.scales[slot].1;
                    add_scaled(&mut moved[slot * width + at], gain, &pulled[self.ports.features[cluster][slot]]);
                }
                if let Some([_, speed]) = &self.inputs.times.phase {
                    add_product(&mut moved[self.time_slot() * width + at], 1.0, speed, on_rate);
                }
                for pair in 0..self.ports.pairs.len() {
                    let (sign, gram) = self.gram(cluster, pair);
                    add_product(&mut grams[pair * width + at], sign, gram, on_laplacian);
                }
            }
            product(&self.layer.weights, moved.clone(), &mut along);
            product(&self.layer.squares, grams.clone(), &mut across);
            for (unit, (inner, [outer, outer_slope])) in inner.chunks_mut(slots).zip(self.outer).enumerate() {
                let on_unit = row(|lane| on_value[lane] * outer[lane] + on_rate[lane] * outer_slope[lane]);
                for at in 0..width {
                    let index = unit * width + at;
                    let (sigmoid, along, across) = (&sigmoids[index], &along[index], &across[index]);
                    let bend = row(|lane| sigmoid[lane] * (1.0 - sigmoid[lane]));
                    add_scaled(&mut sums[unit][0], 1.0, &values[index]);
                    add_product(&mut sums[unit][1], 1.0, sigmoid, along);
                    add_product(&mut sums[unit][1], 1.0, &bend, across);
                    let (first, second) =
                        (row(|lane| outer[lane] * sigmoid[lane]), row(|lane| outer[lane] * bend[lane]));
                    let shifted = row(|lane| {
                        on_unit[lane] * sigmoid[lane]
                            + second[lane] * (along[lane] + (1.0 - 2.0 * sigmoid[lane]) * across[lane])
                    });
                    for (slot, inner) in inner.iter_mut().enumerate() {
                        add_product(inner, 1.0, &shifted, &seen[slot * width + at]);
                        if slot < inputs || slot == self.time_slot() {
                            add_product(inner, 1.0, &first, &moved[slot * width + at]);
                        }
                    }
                    for (pair, &(a, b)) in self.ports.pairs.iter().enumerate() {
                        let (factor, weights) = (pair_factor(self.family, (a, b)), &self.family.inner[unit]);
                        add_product(&mut inner[a], factor * weights[b], &second, &grams[pair * width + at]);
                        add_product(&mut inner[b], factor * weights[a], &second, &grams[pair * width + at]);
                    }
                }
            }
        }
        sums
    }
}
