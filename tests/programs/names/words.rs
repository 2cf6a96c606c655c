use std::collections::BTreeMap;

#[inline(never)]
fn count(text: &str) -> usize {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for word in text.split('/') {
        *counts.entry(word).or_default() += 1;
    }
    counts.values().sum()
}

fn main() {
    println!("{}", std::env::args().map(|word| count(&word)).sum::<usize>());
}
