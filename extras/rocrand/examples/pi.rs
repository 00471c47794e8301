//! Estimates π from the share of random points that fall inside a circle.

use rocrand::Generator;
use rocrand::hip::{Device, Stream};

const POINTS: usize = 100_000;

fn main() -> rocrand::Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let mut coordinates = stream.zeros::<f32>(2 * POINTS)?;
    Generator::new(&stream, 2024)?.uniform(&mut coordinates)?;

    let coordinates = stream.download(&coordinates)?;
    let inside = coordinates
        .chunks(2)
        .filter(|point| point[0].hypot(point[1]) <= 1.0)
        .count();
    println!("π is about {:.2}", 4.0 * inside as f64 / POINTS as f64);
    Ok(())
}
