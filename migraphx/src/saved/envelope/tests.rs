use rmpv::Value;
use testkit::Rng;

use super::*;
use crate::error::ErrorKind;
use crate::value::Argument;

/// The parts of a compiled program that `open` reads.
fn program() -> Vec<u8> {
    let list = |items: &[Value]| Value::Array(items.to_vec());
    let shape = |dimensions: &[Value]| {
        mxr::map([
            ("type", "float_type".into()),
            ("lens", list(&[2.into()])),
            ("strides", list(&[1.into()])),
            ("dynamic_dimensions", list(dimensions)),
        ])
    };
    let range = mxr::map([
        ("min", 1.into()),
        ("max", 4.into()),
        ("optimals", list(&[2.into()])),
    ]);
    let literal = mxr::map([
        ("shape", shape(&[])),
        ("data", list(&[Value::Binary(vec![0; 8])])),
    ]);
    let nodes = list(&[
        mxr::map([("name", "@param".into()), ("shape", shape(&[range]))]),
        mxr::map([("name", "@literal".into()), ("literal", literal)]),
        mxr::map([("name", "hip::sync_stream".into()), ("output", "@2".into())]),
        mxr::map([("name", "@return".into()), ("inputs", list(&["@2".into()]))]),
    ]);
    mxr::encode(&mxr::map([
        ("migraphx_version", "2.14.0".into()),
        ("targets", list(&[mxr::map([("name", "gpu".into())])])),
        ("contexts", list(&[Value::Nil])),
        (
            "modules",
            mxr::map([("main", mxr::map([("nodes", nodes)]))]),
        ),
    ]))
}

fn notes() -> Notes {
    let rule = |demand| mxr::map([("input", "x".into()), ("role", "r".into()), demand]);
    let rules = [
        ("within", Value::from_iter([Value::from_iter([-3, 2])])),
        ("excludes", 0.into()),
        ("divides", "y".into()),
    ];
    Notes {
        rules: InputRules::decode(&rules.into_iter().map(rule).collect()).unwrap(),
        arch: Some("gfx1030".into()),
        key: Some("k".into()),
        ..Notes::default()
    }
}

/// The notes above as format 1 wrote them. These bytes must never change.
const FORMAT_1_NOTES: &[u8] = b"\x83\xa5rules\x93\
    \x83\xa5input\xa1x\xa4role\xa1r\xa6within\x91\x92\xfd\x02\
    \x83\xa5input\xa1x\xa4role\xa1r\xa8excludes\x00\
    \x83\xa5input\xa1x\xa4role\xa1r\xa7divides\xa1y\
    \xa4arch\xa7gfx1030\xa3key\xa1k";

/// Ends `body` as the documented format does, with no help from `seal`.
fn finish(body: &[u8], version: u32) -> Vec<u8> {
    let covered = [body, &version.to_le_bytes()].concat();
    [
        &covered[..],
        &XxHash3_128::oneshot(&covered).to_le_bytes(),
        b"ROCMRSMX",
    ]
    .concat()
}

#[test]
fn format_1_still_opens() {
    // XXH3-128 of no bytes, from the algorithm's specification.
    assert_eq!(
        XxHash3_128::oneshot(b""),
        0x99aa_06d3_0147_98d8_6001_c324_468d_497f
    );
    let contents = open(&finish(&[&program(), FORMAT_1_NOTES].concat(), 1)).unwrap();
    let expected = Contents {
        notes: Some(notes()),
        version: "2.14.0".into(),
        target: Some(Target::Gpu),
        offload_copy: true,
        loop_order: LoopOrder::default(),
        written_inputs: BTreeSet::new(),
        mended: None,
    };
    assert_eq!(contents, expected);
    assert_eq!(
        [program(), seal(&program(), &notes())].concat(),
        finish(&[&program(), FORMAT_1_NOTES].concat(), 1)
    );
}

#[test]
fn names_and_warnings_keep_their_stored_form() {
    /// These bytes must never change.
    const STORED: &[u8] = b"\x83\xa5rules\x90\xa7outputs\x92\xa1y\xa1z\xa8warnings\x91\xa1w";
    let notes = Notes {
        output_names: vec!["y".into(), "z".into()],
        warnings: vec!["w".into()],
        ..Notes::default()
    };
    let file = finish(&[&program(), STORED].concat(), 1);
    assert_eq!([program(), seal(&program(), &notes)].concat(), file);
    assert_eq!(open(&file).unwrap().notes, Some(notes));
}

#[test]
fn a_later_format_is_stale() {
    let error = open(&finish(b"whatever it may hold", FORMAT_VERSION + 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StaleFile);
}

#[test]
fn deep_nesting_and_huge_counts_are_refused() {
    for hostile in [
        vec![0x91; 100_000],
        b"\xdd\xff\xff\xff\xff".repeat(50),
        b"\xc6\xff\xff\xff\xff".to_vec(),
    ] {
        assert_eq!(open(&hostile).unwrap_err().kind(), ErrorKind::InvalidFile);
    }
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    const MARKERS: [u8; 12] = [
        0, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xc0, 0xc6, 0xcf, 0xd3, 0xdd, 0xff,
    ];
    let at = rng.below(bytes.len());
    let span = at..bytes.len().min(at + rng.range(1..24));
    match rng.below(6) {
        0 => bytes[at] ^= 1 << rng.below(8),
        1 => bytes[at] = *rng.pick(&MARKERS),
        2 => bytes[at] = rng.next_u64() as u8,
        // Any small number becomes a huge one.
        3 => drop(
            bytes.splice(
                at..=at,
                [*rng.pick(&[0xcf, 0xd3])]
                    .into_iter()
                    .chain((rng.next_u64() >> rng.below(3)).to_be_bytes()),
            ),
        ),
        4 if span.len() < bytes.len() => drop(bytes.drain(span)),
        _ => drop(bytes.splice(at..at, bytes[span].to_vec())),
    }
}

/// `FUZZ_ROUNDS` makes this longer.
#[test]
fn mutated_files_give_a_result_or_an_error() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
    let body = [&program(), FORMAT_1_NOTES].concat();
    let (whole, input) = (
        finish(&body, 1),
        Argument::from_slice(&[2], &[i64::MIN, -1]).unwrap(),
    );
    let (mut rng, mut opened) = (Rng::new(6), 0_u64);
    for _ in 0..rounds {
        let mut damaged = whole.clone();
        mutate(&mut damaged, &mut rng);
        assert!(
            damaged == whole || open(&damaged).is_err(),
            "damage went unnoticed: {damaged:?}"
        );

        // With a fitting checksum, the damage reaches the decoder.
        let mut forged = body.clone();
        (0..rng.range(1..4)).for_each(|_| mutate(&mut forged, &mut rng));
        if let Ok(Contents {
            notes: Some(Notes { rules, .. }),
            ..
        }) = open(&finish(&forged, 1))
        {
            opened += 1;
            let _ = rules.check(|_| Some(&input));
            rules.repair("x", &mut input.clone()).unwrap();
        }
    }
    assert!(0 < opened && opened < rounds, "{opened} of {rounds} opened");
}
