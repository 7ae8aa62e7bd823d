//! The table of texts numbers them as a plain map does.

use std::collections::HashMap;

use arrow_array::StringArray;
use fastrand::Rng;
use headrig_encode::Texts;

/// Zeros at a text's end look like the padding of its words.
fn text(rng: &mut Rng, longest: usize) -> Option<String> {
    let longest = if rng.u8(..50) == 0 { 100 } else { longest };
    let letters = [&['\0'][..], &['\0', 'a'], &['a', 'b', 'é']][rng.usize(..3)];
    (rng.u8(..30) > 0).then(|| (0..rng.usize(..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect())
}

#[test]
fn texts_are_numbered_in_order_of_appearance() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (longest, rows) = ([3, 8, 16, 32, 64, 200][rng.usize(..6)], if seed % 40 == 0 { 20_000 } else { 300 });
        let (mut table, mut numbers) = (Texts::new(rng.usize(..100)), Vec::new());
        let (mut places, mut keys) = (HashMap::new(), Vec::new());
        for _ in 0..4 {
            let batch: Vec<Option<String>> = (0..rng.usize(1..rows)).map(|_| text(&mut rng, longest)).collect();
            table.enter(&StringArray::from(batch.clone()).slice(1, batch.len() - 1), &mut numbers).unwrap();
            let place = |text: &Option<String>| {
                *places.entry(text.clone()).or_insert_with(|| {
                    keys.push(text.clone());
                    keys.len() - 1
                })
            };
            assert_eq!(numbers, batch[1..].iter().map(place).collect::<Vec<_>>(), "seed {seed}");
        }
        assert_eq!(table.into_array(), StringArray::from(keys), "seed {seed}");
    }
}
