//! Sorts sets of sites into classes whose members can share weights.
//!
//! A *coarse* class ignores quadratic terms and surroundings, as if a chain had no ends. A *fine* class tells sites
//! apart by everything within some distance, and adds a small correction to its coarse class.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use faer::Mat;
use rustc_hash::FxBuildHasher;

use super::coupling::Coupling;

/// With more kinds of site than this, one family is told each site's traits in place of a family for each kind.
const MOST_KINDS: usize = 12;
/// Quadratic terms reach no further along the links than this.
const FARTHEST: usize = 24;

/// Sites in the order in which a family sees them. A class holds each order that looks the same.
pub type Class = Vec<Vec<usize>>;

pub struct Classes {
    coarse: Vec<u64>,
    fine: Vec<u64>,
    links: BTreeMap<(usize, usize), u64>,
    /// For each site, the distance of those within reach and the number of shortest routes to them.
    pub routes: Vec<BTreeMap<usize, (usize, u64)>>,
    /// Whether there are too many kinds of site or link for each to have its own weights.
    pub irregular: bool,
    site_traits: Vec<Vec<f64>>,
    link_traits: BTreeMap<(usize, usize), Vec<f64>>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Equal colours for prints that agree to rounding. A print that is not finite is like no other.
fn colours<'a>(prints: impl Iterator<Item = &'a Vec<f64>> + Clone) -> Vec<u64> {
    let grain = 1e-7 * prints.clone().flatten().filter(|x| x.is_finite()).fold(1e-3, |top: f64, x| top.max(x.abs()));
    let colour = |(index, print): (usize, &Vec<f64>)| match print.iter().all(|x| x.is_finite()) {
        true => hash(print.iter().map(|x| (x / grain + 0.377).floor() as i64).collect::<Vec<_>>()),
        false => hash(index),
    };
    prints.enumerate().map(colour).collect()
}

fn kinds(colours: &[u64]) -> usize {
    colours.iter().collect::<std::collections::BTreeSet<_>>().len()
}

/// The few principal components in which prints differ, each with unit variance.
fn traits(prints: &[&Vec<f64>], most: usize) -> Vec<Vec<f64>> {
    let (count, width) = (prints.len(), prints.first().map_or(0, |print| print.len()));
    let mean = |column: usize| prints.iter().map(|print| print[column]).sum::<f64>() / count as f64;
    let means: Vec<f64> = (0..width).map(mean).collect();
    let centred = Mat::from_fn(count, width, |row, column| prints[row][column] - means[column]);
    let Some(svd) = (count > 0 && centred.is_all_finite()).then(|| centred.thin_svd().ok()).flatten() else {
        return vec![Vec::new(); count];
    };
    let sizes = svd.S().column_vector();
    let rank = sizes.iter().take(most).take_while(|&&size| size > 1e-3 * sizes[0] + 1e-8).count();
    (0..count).map(|row| (0..rank).map(|column| svd.U()[(row, column)] * (count as f64).sqrt()).collect()).collect()
}

impl Classes {
    /// Fine classes look `depth` links far.
    pub fn new(coupling: &Coupling, depth: usize) -> Self {
        let dim = coupling.neighbours.len();
        let (mut coarse, mut fine) = (colours(coupling.coarse_prints.iter()), colours(coupling.site_prints.iter()));
        let link_colours = colours(coupling.link_prints.values());
        // Traits say nothing of sites whose prints met a pole.
        let irregular = coupling.site_prints.iter().flatten().all(|x| x.is_finite())
            && dim > MOST_KINDS
            && kinds(&fine).max(kinds(&link_colours)) > MOST_KINDS;
        let links: BTreeMap<_, _> = coupling.link_prints.keys().copied().zip(link_colours).collect();
        if irregular && 3 * kinds(&coarse) > MOST_KINDS {
            coarse.fill(0);
        }
        for _ in 0..depth {
            let refined = |site: usize| {
                let seen = |&other: &usize| (fine[other], links[&(site, other)], links[&(other, site)]);
                let mut around: Vec<_> = coupling.neighbours[site].keys().map(seen).collect();
                around.sort_unstable();
                hash((fine[site], around))
            };
            fine = (0..dim).map(refined).collect();
        }
        let most = |most: usize| if irregular { most } else { 0 };
        let link_traits = traits(&coupling.link_prints.values().collect::<Vec<_>>(), most(1));
        Classes {
            routes: (0..dim).map(|site| routes(coupling, site)).collect(),
            site_traits: traits(&coupling.site_prints.iter().collect::<Vec<_>>(), most(3)),
            link_traits: links.keys().copied().zip(link_traits).collect(),
            coarse,
            fine,
            links,
            irregular,
        }
    }

    /// The constants that tell a family how these sites and their links differ from the others.
    pub fn traits(&self, sites: &[usize]) -> Vec<f64> {
        let links = sites.iter().enumerate().flat_map(|(at, &a)| sites[at + 1..].iter().map(move |&b| (a, b)));
        let of_links = links.filter_map(|link| self.link_traits.get(&link));
        sites.iter().map(|&site| &self.site_traits[site]).chain(of_links).flatten().copied().collect()
    }

    /// The coarse classes of `sets`, and the fine ones that correct them.
    pub fn sort(&self, sets: &[Vec<usize>]) -> (Vec<Class>, Vec<Class>) {
        let (mut shared, mut corrections) = (Vec::new(), Vec::new());
        for (members, coarse) in self.partition(sets, false) {
            let mut fine = self.partition(&members, true);
            if let [(_, only)] = &fine[..] {
                shared.push(only.clone());
                continue;
            }
            // The coarse family alone serves the largest fine class that has all its symmetry.
            let as_symmetric =
                |index: &usize| fine[*index].1.len() * members.len() == coarse.len() * fine[*index].0.len();
            if let Some(largest) = (0..fine.len()).filter(as_symmetric).max_by_key(|&index| fine[index].0.len()) {
                fine.remove(largest);
            }
            shared.push(coarse);
            corrections.extend(fine.into_iter().map(|(_, class)| class));
        }
        (shared, corrections)
    }

    /// Each class, as its sets and as their orders, by first appearance.
    fn partition(&self, sets: &[Vec<usize>], fine: bool) -> Vec<(Vec<Vec<usize>>, Class)> {
        let mut found: BTreeMap<Vec<u64>, usize> = BTreeMap::new();
        let mut classes: Vec<(Vec<Vec<usize>>, Class)> = Vec::new();
        for set in sets {
            let orders: Vec<_> = orders(set).into_iter().map(|order| (self.key(&order, fine), order)).collect();
            let least = orders.iter().map(|(key, _)| key).min().cloned().unwrap_or_default();
            let index = *found.entry(least.clone()).or_insert(classes.len());
            classes.resize(classes.len().max(index + 1), Default::default());
            classes[index].0.push(set.clone());
            classes[index].1.extend(orders.into_iter().filter(|(key, _)| *key == least).map(|(_, order)| order));
        }
        // Colours change with the depth. The order of the sites must not, or a family would not be known again.
        for (_, class) in &mut classes {
            let mut slots: Vec<usize> = (0..class[0].len()).collect();
            let first = class.iter().filter(|order| order.iter().all(|site| class[0].contains(site))).min().cloned();
            slots.sort_by_key(|&slot| first.as_ref().map(|order| order[slot]));
            class.iter_mut().for_each(|order| *order = slots.iter().map(|&slot| order[slot]).collect());
            class.sort();
        }
        classes
    }

    fn key(&self, order: &[usize], fine: bool) -> Vec<u64> {
        let sites = order.iter().map(|&site| if fine { self.fine[site] } else { self.coarse[site] });
        let link = |a: usize, b: usize| hash((self.routes[a].get(&b), self.links.get(&(a, b)).filter(|_| fine)));
        sites.chain(order.iter().flat_map(|&a| order.iter().map(move |&b| link(a, b)))).collect()
    }
}

fn routes(coupling: &Coupling, from: usize) -> BTreeMap<usize, (usize, u64)> {
    let (mut routes, mut front) = (BTreeMap::from([(from, (0, 1_u64))]), vec![from]);
    for distance in 1..=FARTHEST {
        if routes.len() == coupling.neighbours.len() {
            break;
        }
        for site in std::mem::take(&mut front) {
            let ways = routes[&site].1;
            for &other in coupling.neighbours[site].keys() {
                let route = routes.entry(other).or_insert_with(|| {
                    front.push(other);
                    (distance, 0)
                });
                route.1 = route.1.saturating_add(if route.0 == distance { ways } else { 0 });
            }
        }
    }
    routes
}

fn orders(set: &[usize]) -> Vec<Vec<usize>> {
    set.iter().fold(vec![Vec::new()], |orders, &site| {
        let inserted = |order: &Vec<usize>, at: usize| [&order[..at], &[site], &order[at..]].concat();
        orders.iter().flat_map(|order| (0..=order.len()).map(move |at| inserted(order, at))).collect()
    })
}
