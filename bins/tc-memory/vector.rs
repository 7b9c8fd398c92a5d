//! An embedding, at one byte a number: a quarter of the size, and as good for ranking.

/// A scale as four bytes, then the signed bytes that it brings to a length of one.
pub struct Vector(Vec<u8>);

impl Vector {
    /// The vector that points as `numbers` do.
    pub fn new(numbers: &[f32]) -> Self {
        let largest = numbers.iter().fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs()));
        let small: Vec<u8> =
            numbers.iter().map(|it| (it / largest * 127.0).round() as i8 as u8).collect();
        let length = (dot(&small, &small) as f32).sqrt().max(1.0);
        Self([&length.recip().to_le_bytes(), small.as_slice()].concat())
    }

    /// How many numbers it has.
    pub fn width(&self) -> i64 {
        (self.0.len() - size_of::<f32>()) as i64
    }

    /// Its stored form.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Its cosine with a stored vector.
    pub fn cosine(&self, stored: &[u8]) -> f32 {
        match (self.0.split_first_chunk(), stored.split_first_chunk()) {
            (Some((scale, ours)), Some((their_scale, theirs))) if ours.len() == theirs.len() => {
                let scales = f32::from_le_bytes(*scale) * f32::from_le_bytes(*their_scale);
                dot(ours, theirs) as f32 * scales
            }
            _ => 0.0,
        }
    }
}

fn dot(left: &[u8], right: &[u8]) -> i32 {
    let products = left.iter().zip(right).map(|(a, b)| i32::from(*a as i8) * i32::from(*b as i8));
    products.fold(0, i32::wrapping_add)
}
