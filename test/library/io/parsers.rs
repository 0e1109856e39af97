//! Properties of the parsers: written data is read back, and corrupt input causes neither a panic nor fabricated data.

use image::RgbImage;
use sightline::io::bag::{BagWriter, Storage};
use sightline::io::messages::types::{self, Image};
use sightline::io::messages::{Encoding, ImageMessage, Message, create_header, create_rgb_image};
use sightline::io::recording::{Recording, RecordingEvent, RecordingOptions};
use sightline::time::Stamp;

use super::reading::{INPUT_TYPES, ParseOutcome, parse_input};

const IMAGE_COUNT: usize = 12;

fn create_noise_image(index: usize) -> Image {
    let mut random = fastrand::Rng::with_seed(index as u64);
    let header = create_header(Stamp::from_seconds(index as f64), &"f".repeat(index));
    create_rgb_image(&header, RgbImage::from_fn(40 + index as u32, 30, |_, _| [0; 3].map(|_| random.u8(..)).into()))
}

/// The extension of `file_name` selects the storage.
fn create_bag_bytes(file_name: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(file_name);
    let mut writer = BagWriter::create(&path, Storage::Mcap, false, &[]).unwrap();
    for index in 0..IMAGE_COUNT {
        writer.write_message("/image", Stamp::from_seconds(index as f64), &create_noise_image(index)).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap();
    std::fs::read(path).unwrap()
}

/// Other libraries wrote the files in `test/fixtures`.
fn create_valid_input(input_type: &str) -> Vec<u8> {
    let read_fixture = |name: &str| std::fs::read(format!("test/fixtures/{name}")).unwrap();
    match input_type.rsplit(['/', '.']).next().unwrap() {
        "mcap" | "db3" => create_bag_bytes(input_type),
        "bag" => read_fixture("ros1.bag"),
        "message" => create_noise_image(3).to_bytes(),
        "variables" | "mat" => read_fixture("annotations.mat"),
        "yaml" => read_fixture("calibration.yaml"),
        "levels" => "image,level,shake\na.png,2,1\n".into(),
        "txt" => "0.1\n-0.02\n3\n".into(),
        "csv" => "time_s,qx,qy,qz,qw,ax,ay,az\n0,0,0,0,1,0,0,9.8\n0.1,0,0,0,1,0,1,9.8\n".into(),
        _ => r#"{"dataset": {"sequences": [{"path": "/kope67-00/frames/", "frames": [{"roll": 1, "pitch": -20,
            "image_file_name": "00000001L.jpg", "obstacles": [{"bbox": [3, 12, 9, 9], "type": "ship"}],
            "water_edges": [{"x_axis": [1, 20], "y_axis": [5, 7]}]}]}]}}"#
            .into(),
    }
}

/// Overwrites a few short runs, and truncates one result in four.
fn corrupt_bytes(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..6) {
        let offset = random.usize(..bytes.len());
        let value = [0, 255, random.u8(..)][offset % 3];
        bytes[offset..].iter_mut().take(random.usize(1..9)).for_each(|byte| *byte = value);
    }
    bytes.truncate(random.usize(..4 * original.len()));
    bytes
}

#[test]
fn corrupt_input_of_any_type_causes_no_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for (type_index, input_type) in (0u8..).zip(INPUT_TYPES) {
        let valid_bytes = create_valid_input(input_type);
        assert!(parse_input(input_type, &valid_bytes).is_valid, "{input_type}");
        if let Ok(directory) = std::env::var("SIGHTLINE_FUZZ_CORPUS") {
            std::fs::write(format!("{directory}/{type_index}"), [&[type_index], &valid_bytes[..]].concat()).unwrap();
        }
        let outcomes = (0..200).map(|_| parse_input(input_type, &corrupt_bytes(&valid_bytes, &mut random)));
        assert!(outcomes.filter(|outcome| !outcome.is_valid).count() > 0, "{input_type}");
    }
}

#[test]
fn bag_truncated_anywhere_yields_its_first_images_and_reports_truncation() {
    let mut random = fastrand::Rng::with_seed(2);
    let directory = tempfile::tempdir().unwrap();
    for name in ["bag.mcap", "bag.db3"] {
        let bytes = create_bag_bytes(name);
        let path = directory.path().join(name);
        for length in (0..60).map(|_| random.usize(bytes.len() / 2..bytes.len())) {
            std::fs::write(&path, &bytes[..length]).unwrap();
            let mut images = Vec::new();
            let mut errors = String::new();
            for event in Recording::open(&path, &RecordingOptions::default()).unwrap().events {
                match event {
                    RecordingEvent::Image(record) => images.push(record.message),
                    RecordingEvent::Corrupt(error) => errors += &error.to_string(),
                    other => panic!("{other:?}"),
                }
            }
            assert!(errors.contains("is truncated") && !errors.contains("corrupt"), "{name} at {length}: {errors}");
            let max_lost_count = 1 + (bytes.len() - length).div_ceil(create_noise_image(0).data.len());
            assert!(images.len() + max_lost_count >= IMAGE_COUNT, "{name} at {length}: {}", images.len());
            for (index, image) in images.into_iter().enumerate() {
                assert_eq!(image, ImageMessage::Raw(create_noise_image(index)));
            }
        }
    }
}

#[test]
fn corrupt_chunk_loses_only_its_own_image() {
    let mut bytes = create_bag_bytes("bag.mcap");
    let pixels = create_noise_image(5).data;
    let offset = bytes.windows(16).position(|window| *window == pixels[100..116]).unwrap();
    bytes[offset] ^= 1;
    assert_eq!(parse_input("bag.mcap", &bytes), ParseOutcome { image_count: IMAGE_COUNT - 1, is_valid: false });
}

#[test]
fn big_endian_messages_are_deserialized() {
    let bytes = [0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 3, 0, 0, 0, 2, b'x', 0];
    let header = types::Header::from_bytes(bytes.to_vec().into(), Encoding::Cdr).unwrap();
    assert_eq!(header, create_header(Stamp(258_000_000_003), "x"));
}

/// Removes the comments, the package prefix and the array bound, which do not affect serialization.
fn list_fields(definition: &str) -> Vec<String> {
    let normalize_line =
        |line: &str| line.split('#').next().unwrap().trim().replace("sightline/", "").replace("<=5", "");
    definition.lines().map(normalize_line).filter(|line| !line.is_empty()).collect()
}

fn assert_matches_msg_file<T: Message>() {
    let file_text = std::fs::read_to_string(T::NAME.replace("sightline/", "") + ".msg").unwrap();
    assert_eq!(list_fields(T::get_definition().split('=').next().unwrap()), list_fields(&file_text));
}

#[test]
fn message_types_have_the_fields_of_their_msg_files() {
    let assertions = [
        assert_matches_msg_file::<types::Complexity>,
        assert_matches_msg_file::<types::Evidence>,
        assert_matches_msg_file::<types::Horizon>,
        assert_matches_msg_file::<types::Object>,
        assert_matches_msg_file::<types::Objects>,
        assert_matches_msg_file::<types::Obstacle>,
        assert_matches_msg_file::<types::Obstacles>,
        assert_matches_msg_file::<types::PlannerStatus>,
        assert_matches_msg_file::<types::SceneChange>,
        assert_matches_msg_file::<types::Track>,
        assert_matches_msg_file::<types::Tracks>,
    ];
    assertions.iter().for_each(|assertion| assertion());
    assert_eq!(assertions.len(), std::fs::read_dir("msg").unwrap().count());
}
