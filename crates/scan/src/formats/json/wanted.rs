//! The keys that a question wants of each object.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

/// Looks up keys among a fixed list of names.
#[derive(Default)]
pub(crate) struct Names {
    list: Vec<Box<[u8]>>,
    signs: Vec<Sign>,
    /// Open addressing, at most an eighth full. A slot holds a place plus one, or 0.
    slots: Vec<u32>,
    seed: RandomState,
}

/// The length of a key, and all its bytes if it has at most 16, else a hash.
type Sign = (u32, u128);

/// For each length, the bits of so many bytes.
static MASKS: [u128; 17] = {
    let (mut masks, mut length) = ([0; 17], 1);
    while length <= 16 {
        masks[length] = u128::MAX >> (128 - 8 * length);
        length += 1;
    }
    masks
};

impl Names {
    /// The place of `name`, which is added if it is new.
    pub fn add(&mut self, name: &str) -> usize {
        self.find(name.as_bytes(), 0).unwrap_or_else(|| {
            self.list.push(name.as_bytes().into());
            self.signs.push(self.sign(name.as_bytes()));
            let mut first = self.list.len() - 1;
            if self.slots.len() < 8 * self.list.len() {
                (self.slots, first) = (vec![0; (16 * self.list.len()).next_power_of_two()], 0);
            }
            for place in first..self.list.len() {
                let free = self.probes(self.signs[place]).find(|&slot| self.slots[slot] == 0).unwrap_or_default();
                self.slots[free] = place as u32 + 1;
            }
            self.list.len() - 1
        })
    }

    fn sign(&self, key: &[u8]) -> Sign {
        let mut bytes = [0; 16];
        match bytes.get_mut(..key.len()) {
            Some(start) => start.copy_from_slice(key),
            None => bytes[..8].copy_from_slice(&self.seed.hash_one(key).to_le_bytes()),
        }
        (key.len() as u32, u128::from_le_bytes(bytes))
    }

    #[inline(always)]
    fn probes(&self, (_, bytes): Sign) -> impl Iterator<Item = usize> + use<> {
        let (home, mask) = (self.seed.hash_one(bytes) as usize, self.slots.len().wrapping_sub(1));
        (0..self.slots.len()).map(move |step| home.wrapping_add(step) & mask)
    }

    /// The place of the name that `text` ends with, right after a quote. Keys in `text` must have no escapes,
    /// and the names no quotes.
    #[inline(always)]
    pub fn find_ending(&self, text: &[u8]) -> Option<usize> {
        self.list.iter().position(|name| match text.len().checked_sub(name.len() + 1).map(|quote| &text[quote..]) {
            Some([b'"', key @ ..]) => is_equal(key, name),
            _ => false,
        })
    }

    /// Keys mostly come in the same order, so `expected` is tried first.
    #[inline(always)]
    pub fn find(&self, key: &[u8], expected: usize) -> Option<usize> {
        match self.list.get(expected) {
            Some(name) if is_equal(name, key) => Some(expected),
            _ => self.look_up(key, self.sign(key)),
        }
    }

    /// Like [`Names::find`], with no branch on the length of a short key, which is mispredicted where their order changes.
    #[inline(always)]
    fn find_in(&self, text: &[u8], key: Range<usize>, expected: usize) -> Option<usize> {
        let (Some(&padded), 1..=16) = (text[key.start..].first_chunk(), key.len()) else {
            return self.find(&text[key], expected);
        };
        let sign = (key.len() as u32, u128::from_le_bytes(padded) & MASKS[key.len()]);
        let is_same = |known: &Sign| (known.0 == sign.0) & (known.1 == sign.1);
        if self.signs.get(expected).is_some_and(is_same) { Some(expected) } else { self.look_up(&text[key], sign) }
    }

    #[inline(always)]
    fn look_up(&self, key: &[u8], sign: Sign) -> Option<usize> {
        for slot in self.probes(sign) {
            let place = self.slots[slot].checked_sub(1)? as usize;
            if self.signs[place] == sign && (key.len() <= 16 || *self.list[place] == *key) {
                return Some(place);
            }
        }
        None
    }
}

/// The wanted keys of one object.
pub(super) struct Wanted {
    pub names: Names,
    pub members: Vec<Member>,
    /// For each last byte of a name, a bit for the lengths of such names, modulo 32. Turns most other keys away.
    sieve: Box<[u32; 256]>,
}

#[derive(Default)]
pub(super) struct Member {
    pub slot: Option<usize>,
    pub inside: Option<Wanted>,
    /// The slots below this member, which a repeat of its key must clear.
    pub nested_slots: Vec<usize>,
}

impl Wanted {
    pub fn new() -> Wanted {
        Wanted { names: Names::default(), members: Vec::new(), sieve: Box::new([0; 256]) }
    }

    pub fn member(&mut self, name: &str) -> &mut Member {
        self.sieve[usize::from(name.bytes().last().unwrap_or(b'"'))] |= 1 << (name.len() % 32);
        let place = self.names.add(name);
        self.members.resize_with(self.members.len().max(place + 1), Member::default);
        &mut self.members[place]
    }

    /// The place of the key that `text` has between quotes, if it has no escapes.
    #[inline(always)]
    pub fn find(&self, text: &[u8], key: Range<usize>, expected: usize) -> Option<usize> {
        let lengths = self.sieve[usize::from(text[key.end - 1])];
        if lengths >> (key.len() % 32) & 1 == 0 { None } else { self.names.find_in(text, key, expected) }
    }

    pub fn add(&mut self, path: &[String], slot: usize) {
        let member = self.member(&path[0]);
        if path.len() == 1 {
            member.slot = Some(slot);
        } else {
            member.nested_slots.push(slot);
            member.inside.get_or_insert_with(Wanted::new).add(&path[1..], slot);
        }
    }
}

/// Compares short keys as two overlapping words, which is quicker than the call that `==` makes.
#[inline(always)]
pub(super) fn is_equal(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
            8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
            _ => a.iter().zip(b).all(|(a, b)| a == b),
        }
}
