//! The model of each size: which clusters of features get units, how many, and which products get a weight.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Structure;
use super::classes::{Class, Classes};

/// A component of up to this many sites is one cluster.
const SMALL: usize = 3;
/// A component of up to this many sites gets a full quadratic form, and in the end units that see all of it.
const DENSE: usize = 24;
/// Links weaker than this share of the strongest get no units of their own.
const WEAK: f64 = 0.02;
const MOST_CLUSTERS_PER_SITE: usize = 8;

/// What one copy of a family of units sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    /// Features, each with a sign.
    pub inputs: Vec<(usize, f64)>,
    pub traits: Vec<f64>,
}

/// The features to multiply: one or two.
pub type Product = Vec<usize>;

#[derive(Default)]
pub struct Plan {
    /// The clusters that share a family of units, and its size.
    pub families: Vec<(Vec<Cluster>, usize)>,
    /// Sums of products that share a weight.
    pub sums: Vec<Vec<Product>>,
}

impl Plan {
    /// The weights of a model with so many functions of time, with or without the units' inner ones.
    pub fn size(&self, functions: usize, with_inner: bool) -> usize {
        let inner = |cluster: &Cluster| if with_inner { cluster.inputs.len() + cluster.traits.len() + 2 } else { 0 };
        self.sums.len() * functions
            + self.families.iter().map(|(clusters, units)| units * (functions + inner(&clusters[0]))).sum::<usize>()
    }

    /// Cut down to `most` weights. Entries come in order of importance, so the last go first.
    pub fn within(mut self, most: usize, functions: usize, with_inner: bool) -> Self {
        while self.size(functions, with_inner) > most {
            if 2 * self.sums.len() * functions > most {
                self.sums.truncate(self.sums.len() * 9 / 10);
            } else if self.families.iter().any(|(_, units)| *units > 2) {
                self.families.iter_mut().for_each(|(_, units)| *units = (*units * 9 / 10).max(2));
            } else {
                self.families.truncate(self.families.len() * 9 / 10);
            }
        }
        self
    }
}

struct Planner<'a> {
    structure: &'a Structure,
    classes: Classes,
    level: usize,
    /// Whether the model is to have the problem's symmetries.
    symmetric: bool,
    plan: Plan,
}

/// The units of a family that enters with `first` of them, `age` levels later.
fn grown(first: f64, age: usize) -> f64 {
    first * 1.5_f64.powi(age as i32)
}

impl Structure {
    /// A model with the problem's symmetries, which grows with `level`.
    pub fn plan(&self, level: usize) -> Plan {
        self.planned(level, true)
    }

    /// A model with no symmetry, as the excited states need.
    pub fn free_plan(&self, level: usize) -> Plan {
        self.planned(level, false)
    }

    fn planned(&self, level: usize, symmetric: bool) -> Plan {
        let depth = if self.features.quadratic { DENSE } else { level };
        let classes = Classes::new(&self.coupling, depth);
        let mut planner = Planner { structure: self, classes, level, symmetric, plan: Plan::default() };
        let (core, complete) = (&self.features.core, symmetric && self.features.closed_core().is_some());
        planner.add_products(std::slice::from_ref(core));
        if !complete {
            planner.add_quadratic_form();
        }
        if !self.features.quadratic {
            planner.add_family(vec![(core.clone(), Vec::new())], grown(whole_units(core.len()), level));
            if !complete {
                planner.add_site_families();
            }
        }
        planner.plan
    }
}

/// The first size of a family that has to fit a whole function of `dim` arguments.
fn whole_units(dim: usize) -> f64 {
    [0.0, 8.0, 20.0, 32.0, 40.0][dim.min(4)]
}

impl Planner<'_> {
    fn flips(&self) -> &[Vec<i8>] {
        if self.symmetric { &self.structure.coupling.flips } else { &[] }
    }

    /// The shared classes of `sets`, and those that correct them.
    fn sort(&self, sets: &[Vec<usize>], irregular_from: usize) -> (Vec<Class>, Vec<Class>) {
        if !self.symmetric {
            return (sets.iter().map(|set| vec![set.clone()]).collect(), Vec::new());
        }
        let (shared, corrections) = self.classes.sort(sets);
        let affordable = !self.classes.irregular || self.structure.features.quadratic || self.level >= irregular_from;
        (shared, if affordable { corrections } else { Vec::new() })
    }

    fn site_features(&self, sites: &[usize]) -> Vec<usize> {
        sites.iter().flat_map(|&site| self.structure.features.sites[site].clone()).collect()
    }

    /// The collectives that keep the symmetries and whose sites pass `wanted`.
    fn collectives(&self, wanted: impl Fn(&[usize]) -> bool) -> Vec<usize> {
        let all = self.structure.features.collectives.iter().filter(|(_, sites)| wanted(sites));
        all.map(|(feature, _)| *feature).filter(|&feature| self.flips().iter().all(|flip| flip[feature] != 0)).collect()
    }

    /// A weight for each product of degree two at most, summed over the lists, unless a symmetry forbids it.
    fn add_products(&mut self, lists: &[Vec<usize>]) {
        let width = lists[0].len();
        let singles = (0..width).map(|a| vec![a]);
        for slots in singles.chain((0..width).flat_map(|a| (a..width).map(move |b| vec![a, b]))) {
            self.add_sum(lists.iter().map(|list| slots.iter().map(|&slot| list[slot]).collect()).collect());
        }
    }

    fn add_sum(&mut self, mut products: Vec<Product>) {
        let degree = |product: &Product| {
            product.iter().map(|&feature| u64::from(self.structure.features.degrees[feature])).sum::<u64>()
        };
        let odd = |product: &Product| {
            self.flips().iter().any(|flip| product.iter().map(|&feature| flip[feature]).product::<i8>() < 0)
        };
        products.retain(|product| degree(product) <= 2 && !odd(product));
        products.iter_mut().for_each(|product| product.sort_unstable());
        products.sort();
        products.dedup();
        if !products.is_empty() {
            self.plan.sums.push(products);
        }
    }

    fn add_quadratic_form(&mut self) {
        let (features, coupling) = (&self.structure.features, &self.structure.coupling);
        let singles: Vec<_> = (0..features.sites.len()).map(|site| vec![site]).collect();
        let (shared, corrections) = self.sort(&singles, 2);
        for class in shared.into_iter().chain(corrections) {
            self.add_products(&class.iter().map(|order| self.site_features(order)).collect::<Vec<_>>());
        }
        let mut pairs = Vec::new();
        for sites in coupling.components(0.0) {
            let reach = if sites.len() <= DENSE && features.quadratic { DENSE } else { 1 + self.level };
            for &site in &sites {
                let near = self.classes.routes[site].range(site + 1..).filter(|(_, route)| route.0 <= reach);
                pairs.extend(near.map(|(&other, _)| vec![site, other]));
            }
        }
        let (shared, corrections) = self.sort(&pairs, 2);
        for class in shared.into_iter().chain(corrections) {
            let own = |order: &[usize], at: usize| &features.sites[order[at]];
            for (a, b) in (0..own(&class[0], 0).len()).flat_map(|a| (0..own(&class[0], 1).len()).map(move |b| (a, b))) {
                self.add_sum(
                    class
                        .iter()
                        .filter_map(|order| Some(vec![*own(order, 0).get(a)?, *own(order, 1).get(b)?]))
                        .collect(),
                );
            }
        }
    }

    fn add_site_families(&mut self) {
        let (coupling, level) = (&self.structure.coupling, self.level);
        let strongest =
            coupling.neighbours.iter().flat_map(BTreeMap::values).fold(0.0, |top: f64, &link| top.max(link));
        let (small, large): (Vec<_>, Vec<_>) =
            coupling.components(WEAK * strongest).into_iter().partition(|sites| sites.len() <= SMALL);
        for size in 1..=SMALL {
            let sets: Vec<_> = small.iter().filter(|sites| sites.len() == size).cloned().collect();
            self.add_tier(&sets, grown(whole_units(size), level));
        }
        let pairs = self.particle_pairs();
        for (collective, sites) in &pairs {
            self.add_family(
                vec![([self.site_features(sites), vec![*collective]].concat(), Vec::new())],
                grown(3.0, level),
            );
        }
        let loose = large.iter().flatten().filter(|site| !pairs.iter().any(|(_, sites)| sites.contains(site)));
        let mut tier: BTreeMap<Vec<usize>, f64> = loose.map(|&site| (vec![site], 1.0)).collect();
        let most = MOST_CLUSTERS_PER_SITE * tier.len();
        for (entry, first) in [(0, 6.0), (0, 6.0), (1, 6.0), (3, 6.0)] {
            if level >= entry {
                self.add_tier(&tier.keys().cloned().collect::<Vec<_>>(), grown(first, level - entry));
                tier = self.larger_sets(&tier, WEAK * strongest, most);
            }
        }
        for sites in coupling.components(0.0).into_iter().filter(|sites| sites.len() > SMALL) {
            let links: usize = sites.iter().map(|&site| coupling.neighbours[site].len()).sum();
            let collectives = self.collectives(|own| own.iter().all(|site| sites.contains(site)));
            let entry = if 2 * links > sites.len() * sites.len() { 1 } else { 4 };
            if level >= entry && (sites.len() <= DENSE || entry == 1) {
                let inputs = [self.site_features(&sites), collectives.clone()].concat();
                self.add_family(vec![(inputs, Vec::new())], grown(8.0, level - entry));
            }
            for collective in
                collectives.into_iter().filter(|collective| pairs.iter().all(|pair| pair.0 != *collective))
            {
                self.add_family(vec![(vec![collective], Vec::new())], grown(3.0, level));
            }
        }
    }

    /// The distances between particles, each with its sites. A force acts along the line between two particles, so
    /// units need both; single coordinates tell little.
    fn particle_pairs(&self) -> Vec<(usize, Vec<usize>)> {
        let features = &self.structure.features;
        let is_pair =
            |(feature, sites): &&(usize, Vec<usize>)| features.degrees[*feature] == 2 && matches!(sites.len(), 4 | 6);
        let pairs: Vec<_> = features.collectives.iter().filter(is_pair).cloned().collect();
        if 2 * pairs.len() > features.sites.len() { pairs } else { Vec::new() }
    }

    /// The sets that one more strongly linked site makes of `sets`, with their scores; the best if there are many.
    fn larger_sets(&self, sets: &BTreeMap<Vec<usize>, f64>, weakest: f64, most: usize) -> BTreeMap<Vec<usize>, f64> {
        let mut larger = BTreeMap::new();
        for (set, score) in sets {
            let links = set.iter().flat_map(|&site| &self.structure.coupling.neighbours[site]);
            for (other, strength) in links.filter(|(other, strength)| **strength > weakest && !set.contains(other)) {
                let mut joined = [&set[..], &[*other]].concat();
                joined.sort_unstable();
                let best: &mut f64 = larger.entry(joined).or_default();
                *best = best.max(score * strength);
            }
        }
        if larger.len() > most {
            let mut scores: Vec<f64> = larger.values().copied().collect();
            scores.sort_by(|a, b| b.total_cmp(a));
            larger.retain(|_, score| *score > 2.0 * scores[most]);
        }
        larger
    }

    fn add_tier(&mut self, sets: &[Vec<usize>], units: f64) {
        let (shared, corrections) = self.sort(sets, 4);
        let sized = shared
            .into_iter()
            .map(|class| (class, units))
            .chain(corrections.into_iter().map(|class| (class, units / 2.0)));
        for (class, units) in sized {
            let dim = self.structure.features.sites.len();
            let seen = |order: &Vec<usize>| {
                let spanning =
                    self.collectives(|own| 2 * own.len() > dim || own.iter().all(|site| order.contains(site)));
                let collectives = if spanning.len() <= 2 { spanning } else { Vec::new() };
                let traits = if self.symmetric && class.len() > 2 { self.classes.traits(order) } else { Vec::new() };
                ([self.site_features(order), collectives].concat(), traits)
            };
            // Members that differ in shape cannot share weights after all.
            let mut by_shape: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (inputs, traits) in class.iter().map(seen) {
                by_shape.entry((inputs.len(), traits.len())).or_default().push((inputs, traits));
            }
            for ((_, traits), members) in by_shape {
                self.add_family(members, units * (1.0 + traits as f64).sqrt());
            }
        }
    }

    /// A family on each list of features with its traits, and on their images under the sign symmetries.
    fn add_family(&mut self, members: Vec<(Vec<usize>, Vec<f64>)>, units: f64) {
        let (mut clusters, mut sets) = (Vec::new(), BTreeSet::new());
        for (features, traits) in members.into_iter().filter(|(features, _)| !features.is_empty()) {
            let mut images = BTreeSet::from([vec![1_i8; features.len()]]);
            for flip in self.flips().iter().filter(|flip| features.iter().all(|&feature| flip[feature] != 0)) {
                let flipped = |signs: &Vec<i8>| {
                    signs.iter().zip(&features).map(|(sign, &feature)| sign * flip[feature]).collect()
                };
                if images.len() < 8 {
                    images.extend(images.iter().map(flipped).collect::<Vec<_>>());
                }
            }
            let signed = |signs: Vec<i8>| features.iter().copied().zip(signs.into_iter().map(f64::from)).collect();
            clusters.extend(
                images.into_iter().rev().map(|signs| Cluster { inputs: signed(signs), traits: traits.clone() }),
            );
            sets.insert(features.into_iter().collect::<BTreeSet<_>>());
        }
        if !clusters.is_empty() {
            let images = (clusters.len() / sets.len()) as f64;
            self.plan.families.push((clusters, (units / images.sqrt()).round().max(2.0) as usize));
        }
    }
}
