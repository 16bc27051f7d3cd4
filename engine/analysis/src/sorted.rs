//! Finding an address among millions. A plain binary search there misses the cache at nearly every step.

use std::ops::{Deref, Range};

use regate_image::Address;

const ITEMS_A_BUCKET: usize = 4;

/// Cuts the addresses of a sorted list into equal buckets, and knows where in the list each starts.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Directory {
    lowest: u64,
    shift: u32,
    /// One for each bucket, and then the list's length.
    starts: Vec<u32>,
}

impl Directory {
    /// `addresses` may come in any order, and lie from `lowest` to `highest`.
    pub fn new(lowest: Address, highest: Address, addresses: impl ExactSizeIterator<Item = Address>) -> Self {
        let span = highest - lowest;
        let shift = (span / (addresses.len() / ITEMS_A_BUCKET + 1) as u64).checked_ilog2().unwrap_or(0);
        let mut starts = vec![0; (span >> shift) as usize + 2];
        addresses.for_each(|address| starts[((address - lowest) >> shift) as usize + 1] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        Self { lowest: lowest.0, shift, starts }
    }

    /// Like `partition_point`, for a test that holds for the items below `address` and for none above it.
    #[inline]
    pub fn partition<T>(&self, items: &[T], address: Address, is_before: impl Fn(&T) -> bool) -> usize {
        let Some(distance) = address.0.checked_sub(self.lowest) else { return 0 };
        let Some(&[start, end, ..]) = self.starts.get((distance >> self.shift) as usize..) else {
            return items.len();
        };
        start as usize + items[start as usize..end as usize].partition_point(is_before)
    }

    /// Those of `items` whose address is in `range`.
    #[inline]
    pub fn within<'a, T>(
        &self,
        items: &'a [T],
        range: Range<Address>,
        address_of: impl Fn(&T) -> Address,
    ) -> &'a [T] {
        let position = |address| self.partition(items, address, |item| address_of(item) < address);
        items.get(position(range.start)..position(range.end)).unwrap_or_default()
    }

    pub fn memory_size(&self) -> usize {
        size_of_val(&*self.starts)
    }
}

pub(crate) trait Placed {
    fn address(&self) -> Address;
}

/// A list in address order, with its directory.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Sorted<T> {
    items: Vec<T>,
    directory: Directory,
}

impl<T: Placed> Sorted<T> {
    pub fn new(items: Vec<T>) -> Self {
        let directory = items.first().zip(items.last()).map(|(first, last)| {
            Directory::new(first.address(), last.address(), items.iter().map(T::address))
        });
        Self { directory: directory.unwrap_or_default(), items }
    }

    /// The last that starts at or before `address`.
    #[inline]
    pub fn last_up_to(&self, address: Address) -> Option<&T> {
        self[..self.directory.partition(self, address, |item| item.address() <= address)].last()
    }

    #[inline]
    pub fn within(&self, range: Range<Address>) -> &[T] {
        self.directory.within(self, range, T::address)
    }

    pub fn memory_size(&self) -> usize {
        size_of_val(&*self.items) + self.directory.memory_size()
    }
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self { items: Vec::new(), directory: Directory::default() }
    }
}

impl<T> Deref for Sorted<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    impl Placed for Address {
        fn address(&self) -> Address {
            *self
        }
    }

    fn address() -> impl Strategy<Value = Address> {
        prop_oneof![20 => 0..300_u64, 1 => any::<u64>(), 1 => Just(u64::MAX)].prop_map(Address)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_what_reading_the_whole_list_finds(mut all in vec(address(), 0..40), start in address(), end in address()) {
            all.sort();
            let sorted = Sorted::new(all.clone());
            prop_assert_eq!(sorted.last_up_to(start), all.iter().rfind(|item| **item <= start));
            all.retain(|item| (start..end).contains(item));
            prop_assert_eq!(sorted.within(start..end), all);
        }
    }
}
