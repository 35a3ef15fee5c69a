//! Ranges of row keys.

use bytes::Bytes;

use super::MAX_KEY_LEN;

/// A range of row keys. It means the same keys whichever way it is scanned. Each method that
/// returns a range narrows it.
///
/// ```
/// use spyhop::client::KeyRange;
///
/// let range = KeyRange::prefix(b"eu-").above(b"eu-4");
/// assert!(range.contains(b"eu-41") && !range.contains(b"eu-4") && !range.contains(b"us-1"));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct KeyRange {
    pub(super) start: Bytes,
    pub(super) end: Option<Bytes>,
}

impl KeyRange {
    /// Every key.
    pub fn all() -> Self {
        Self::default()
    }

    /// The keys that begin with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        Self { start: Bytes::copy_from_slice(prefix), end: past_prefix(prefix) }
    }

    /// The range between a region's start and end keys. HBase writes "no end" as an empty key.
    pub(crate) fn of_region(start: &[u8], end: &[u8]) -> Self {
        let keys = Self::all().at_least(start);
        if end.is_empty() { keys } else { keys.below(end) }
    }

    /// The range for the shell's `STARTROW` and `STOPROW`. `start` is included, and is the high key
    /// in a reversed scan. An empty key means no bound.
    pub(crate) fn between(start: &[u8], stop: &[u8], is_reversed: bool) -> Self {
        match (start, stop) {
            _ if !is_reversed => Self::of_region(start, stop),
            ([], []) => Self::all(),
            ([], _) => Self::all().above(stop),
            (_, []) => Self::all().at_most(start),
            _ => Self::all().at_most(start).above(stop),
        }
    }

    /// Exactly one key.
    pub fn only(key: &[u8]) -> Self {
        Self::all().at_least(key).at_most(key)
    }

    pub(crate) fn is_one_key(&self) -> bool {
        self.end == successor(&self.start)
    }

    /// Drops the keys below `key`.
    pub fn at_least(mut self, key: &[u8]) -> Self {
        if key > self.start() {
            self.start = Bytes::copy_from_slice(key);
        }
        self
    }

    /// Drops `key` and the keys below it.
    pub fn above(self, key: &[u8]) -> Self {
        match successor(key) {
            Some(next) => self.at_least(&next),
            None => self.below(b""),
        }
    }

    /// Drops `key` and the keys above it.
    pub fn below(mut self, key: &[u8]) -> Self {
        if self.end().is_none_or(|end| key < end) {
            self.end = Some(Bytes::copy_from_slice(key));
        }
        self
    }

    /// Drops the keys above `key`.
    pub fn at_most(self, key: &[u8]) -> Self {
        match successor(key) {
            Some(next) => self.below(&next),
            None => self,
        }
    }

    /// Drops the keys outside `other`.
    pub fn within(self, other: &KeyRange) -> Self {
        let range = self.at_least(other.start());
        match other.end() {
            Some(end) => range.below(end),
            None => range,
        }
    }

    /// The lowest key in the range.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    /// The first key past the range, or `None` if it runs to the end of the table.
    pub fn end(&self) -> Option<&[u8]> {
        self.end.as_deref()
    }

    /// Whether `key` is in the range.
    pub fn contains(&self, key: &[u8]) -> bool {
        key >= self.start() && self.end().is_none_or(|end| key < end)
    }

    /// Whether no key is in the range.
    pub fn is_empty(&self) -> bool {
        self.end().is_some_and(|end| end <= self.start())
    }
}

/// The lowest storable key above `key`.
pub(super) fn successor(key: &[u8]) -> Option<Bytes> {
    if key.len() >= MAX_KEY_LEN { past_prefix(key) } else { Some([key, &[0]].concat().into()) }
}

fn past_prefix(prefix: &[u8]) -> Option<Bytes> {
    let last = prefix.iter().rposition(|&byte| byte != 0xFF)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat().into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(vec![0, 1, 0xFE, 0xFF]), 0..4)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_bound_means_what_it_says(bound in key(), key in key()) {
            let all = KeyRange::all;
            prop_assert_eq!(KeyRange::prefix(&bound).contains(&key), key.starts_with(&bound));
            prop_assert_eq!(KeyRange::only(&bound).contains(&key), key == bound);
            prop_assert_eq!(all().at_least(&bound).contains(&key), key >= bound);
            prop_assert_eq!(all().above(&bound).contains(&key), key > bound);
            prop_assert_eq!(all().at_most(&bound).contains(&key), key <= bound);
            prop_assert_eq!(all().below(&bound).contains(&key), key < bound);
        }
    }

    #[test]
    fn bounds_next_to_the_longest_key_stay_storable() {
        let longest = vec![b'a'; MAX_KEY_LEN];
        assert_eq!(KeyRange::all().above(&longest).start().len(), MAX_KEY_LEN);
        assert!(KeyRange::all().above(&[0xFF; MAX_KEY_LEN]).is_empty());
    }
}
