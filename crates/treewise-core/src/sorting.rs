//! Stable sorts by a number.

/// Sorts by a key that is computed once for each item, in the order of [`f64::total_cmp`].
///
/// The standard sorts are compiled again for each closure. These share one.
pub trait SortByNumber<T> {
    /// Puts the least first. Ties keep their order.
    fn sort_rising(&mut self, key: impl FnMut(&T) -> f64);

    /// Puts the greatest first. Ties keep their order.
    fn sort_falling(&mut self, mut key: impl FnMut(&T) -> f64) {
        self.sort_rising(|item| -key(item));
    }
}

#[inline(never)]
fn sort_keys(keyed: &mut [(f64, usize)]) {
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
}

impl<T> SortByNumber<T> for [T] {
    fn sort_rising(&mut self, key: impl FnMut(&T) -> f64) {
        let mut keyed = Vec::from_iter(self.iter().map(key).zip(0..self.len()));
        sort_keys(&mut keyed);
        // Each cycle of the permutation is walked once. An item in its place points to itself.
        for first in 0..self.len() {
            let mut place = first;
            while keyed[place].1 != first {
                let source = std::mem::replace(&mut keyed[place].1, place);
                self.swap(place, source);
                place = source;
            }
            keyed[place].1 = place;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::control::random_stream;

    #[test]
    fn they_agree_with_the_standard_stable_sort() {
        let (mut rng, keys) =
            (random_stream(0, 0), [-1.0, -0.0, 0.0, 2.5, f64::INFINITY, f64::NAN]);
        for length in 0..60 {
            let kinds = Vec::from_iter((0..length).map(|_| keys[rng.random_range(0..keys.len())]));
            let [mut found, mut want] = [(); 2].map(|()| Vec::from_iter(0..length));
            found.sort_rising(|&k| kinds[k]);
            want.sort_by(|&a, &b| kinds[a].total_cmp(&kinds[b]));
            assert_eq!(found, want);
            found.sort_falling(|&k| kinds[k]);
            want.sort_by(|&a, &b| kinds[b].total_cmp(&kinds[a]));
            assert_eq!(found, want);
        }
    }
}
