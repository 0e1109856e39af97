//! Directories of images and their side files.

use std::path::Path;
use std::{assert_matches, fs};

use image::{GrayImage, RgbImage};
use sightline::estimation::{ImuConfig, ImuSample, OdometrySample};
use sightline::geometry::Vector;
use sightline::io::formats::{ComplexityLabels, GroundTruth, write_png};
use sightline::io::messages::{SensorMessage, convert_to_imu_sample};
use sightline::io::recording::{RecordedFrame, Recording, RecordingEvent, RecordingOptions};
use sightline::pipeline::Measurement;
use sightline::time::Stamp;

use crate::support::{assert_error_contains, assert_near};

/// The events of a directory with one image and one side file.
struct SideFileEvents {
    image_count: usize,
    samples: Vec<ImuSample>,
    odometry: Vec<OdometrySample>,
    errors: String,
}

fn read_side_file(name: &str, content: impl AsRef<[u8]>) -> SideFileEvents {
    let directory = tempfile::tempdir().unwrap();
    write_png(&directory.path().join("0.png"), &RgbImage::new(2, 2)).unwrap();
    fs::write(directory.path().join(name), content).unwrap();
    let mut actual =
        SideFileEvents { image_count: 0, samples: Vec::new(), odometry: Vec::new(), errors: String::new() };
    for event in Recording::open(directory.path(), &RecordingOptions::default()).unwrap().events {
        match event {
            RecordingEvent::Image(_) => actual.image_count += 1,
            RecordingEvent::Sensor(_, SensorMessage::Imu(imu)) => actual.samples.push(convert_to_imu_sample(&imu)),
            RecordingEvent::Sensor(_, message) if let Measurement::Odometry(sample) = message.to_measurement() => {
                actual.odometry.push(*sample);
            }
            RecordingEvent::Corrupt(error) => actual.errors += &format!("{error}\n"),
            _ => {}
        }
    }
    actual
}

#[test]
fn images_are_read_in_natural_order_and_other_files_are_ignored() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["f10.png", "f9.PNG", "f100.png", "._f9.png", "notes.txt"] {
        write_png(&directory.path().join(name), &RgbImage::new(2, 2)).unwrap();
    }
    let options = RecordingOptions { fps: Some(10.0), ..RecordingOptions::default() };
    let get_name_and_time = |event: RecordingEvent<RecordedFrame>| match event {
        RecordingEvent::Image(image) => (image.record.name, image.frame.stamp.to_seconds()),
        other => panic!("unexpected event {other:?}"),
    };
    let recording = Recording::open(directory.path(), &options).unwrap();
    let actual: Vec<_> = recording.read_frames(&ImuConfig::default(), 3).map(get_name_and_time).collect();
    assert_eq!(actual, [("f9.PNG".into(), 0.0), ("f10.png".into(), 0.1), ("f100.png".to_owned(), 0.2)]);
}

#[test]
fn imu_file_dialects_give_equal_samples() {
    let acceleration = Vector::new(0.5, -1.0, 9.75);
    let expected =
        [ImuSample { stamp: Stamp(0), orientation: [0.0; 4], angular_velocity: Vector::zeros(), acceleration }];
    for text in [
        "time_s,ax,ay,az\n0,0.5,-1,9.75\n",
        "\u{feff}Time_s;AX;AY;AZ\r\n0;0,5;-1;9,75\r\n;;;\r\n",
        "Trial 3\n\naz\tnote\ttime_s\tax\tay\n9.75\tcalm\t0.0\t5e-1\t-1",
        "\"time_s\", ax, ay, az\n\"0\", 0.5, -1, 9.75,\n",
    ] {
        let actual = read_side_file("imu.csv", text);
        assert_eq!((&actual.samples[..], actual.errors.as_str()), (&expected[..], ""), "{text}");
    }
    let utf16: Vec<u8> = "\u{feff}time_s,ax,ay,az\n0,0.5,-1,9.75\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_side_file("imu.csv", utf16).samples, expected);
}

#[test]
fn invalid_imu_line_loses_only_its_own_sample() {
    let cases: [(&[u8], &str); 7] = [
        (b"1,0,x,9", "line 4: ay is \"x\""),
        (b"1,0,5,0,9,75", "line 4 has more values"),
        (b"1,0", "line 4: ay is \"\""),
        (b"1,nan,0,9", "line 4: ax is \"nan\""),
        (b"1,\"0,0,9", "line 4 has a quotation mark"),
        (b"1,0,\xff\xfe,9", "line 4: ay"),
        (b"\0\0\0\0", "line 4: time_s"),
    ];
    for (line, expected_error) in cases {
        let actual =
            read_side_file("imu.csv", [b"time_s,ax,ay,az\n0,0,0,9\n\n", line, b"\n2,0,0,9\n3,0,0,9\n"].concat());
        let times_s: Vec<f64> = actual.samples.iter().map(|sample| sample.stamp.to_seconds()).collect();
        assert_eq!((actual.image_count, times_s), (1, vec![0.0, 2.0, 3.0]), "{expected_error}");
        assert_eq!(actual.errors.lines().count(), 1, "{}", actual.errors);
        assert!(actual.errors.contains("imu.csv") && actual.errors.contains(expected_error), "{}", actual.errors);
    }
}

#[test]
fn imu_file_truncated_within_its_last_line_keeps_all_other_samples() {
    let lines: String = (0..10).map(|index| format!("0.{index},0.125,0.250,9.806\n")).collect();
    let text = format!("time_s,ax,ay,az\n{lines}");
    assert_eq!(read_side_file("imu.csv", text.trim_end()).samples.len(), 10);
    for removed_count in 2.."0.9,0.125,0.250,9.806\n".len() {
        let actual = read_side_file("imu.csv", &text[..text.len() - removed_count]);
        assert_eq!((actual.image_count, actual.samples.len()), (1, 9));
        assert!(actual.errors.contains("line 11"), "{}", actual.errors);
    }
}

#[test]
fn unreadable_side_file_is_reported_and_images_are_still_read() {
    for (name, text, expected_error) in [
        ("imu.csv", "time_s,ax,ay\n0,0,0\n", "az is missing"),
        ("imu.csv", "", "no line is a header"),
        ("camera.yaml", "image_width: 2\n", "image_height"),
    ] {
        let actual = read_side_file(name, text);
        assert_eq!(actual.image_count, 1);
        assert!(actual.errors.contains(name) && actual.errors.contains(expected_error), "{}", actual.errors);
    }
}

fn read_label_table(rows: &str) -> Result<ComplexityLabels, sightline::io::formats::FileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("image,level,clutter,note\n{rows}")).unwrap();
    ComplexityLabels::read(file.path())
}

#[test]
fn label_table_accepts_boolean_words_and_rejects_other_cells() {
    let cases = [(Some(true), ["TRUE", "yes", "1.0"]), (Some(false), ["False", "NO", "0"]), (None, ["", "NA", "NaN"])];
    for (expected, cells) in cases {
        for cell in cells {
            let mut labels = read_label_table(&format!("a.png,1,{cell},\"two\nlines\"\n")).unwrap();
            assert_eq!(labels.find_label(Path::new("set"), "a.png").unwrap().unwrap().elements[0], expected, "{cell}");
        }
    }
    assert_error_contains(read_label_table("a.png,1,1\nb.png,1,maybe\n"), "line 3: clutter is \"maybe\"");
    assert_error_contains(read_label_table("a.png,TRUE,1\n"), "line 2: level is \"TRUE\"");
    assert_error_contains(read_label_table("a.png,1,1,\"note\nb.png,1,1\n"), "line 2 has a quotation mark");
}

#[test]
fn label_files_are_looked_up_when_they_are_read() {
    for (directory_name, file_name) in [("masks", "0.PNG"), ("groundTruth", "0.png"), ("ground_truth", "0m.png")] {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        fs::create_dir(root.join("images")).unwrap();
        write_png(&root.join("images/0.png"), &RgbImage::new(2, 2)).unwrap();
        let event = Recording::open(root, &RecordingOptions::default()).unwrap().events.next();
        let Some(RecordingEvent::Image(record)) = event else { panic!("unexpected event {event:?}") };

        fs::create_dir(root.join(directory_name)).unwrap();
        write_png(&root.join(directory_name).join(file_name), &GrayImage::from_pixel(2, 2, [1].into())).unwrap();
        let ground_truth = record.labels.unwrap().read().unwrap();
        assert_matches!(ground_truth, Some(GroundTruth::Mask(mask)) if mask.sum() == 4);
    }
}

#[test]
fn odometry_file_dialects_give_equal_poses() {
    for text in [
        "time_s,x,y,yaw_deg\n0.5,1.5,-2,90\n",
        "\u{feff}Survey 3\r\nYAW_DEG;Time_s;X;Y;Z;note\r\n90;0,5;1,5;-2;0;start\r\n;;;\r\n",
        "time_s\tx\ty\tqx\tqy\tqz\tqw\tposition_sigma_m\n0.5\t1.5\t-2\t0\t0\t0.7\t0.7\t0.5\n",
    ] {
        let actual = read_side_file("odom.csv", text);
        let [sample] = actual.odometry.as_slice() else { panic!("{text:?}: {}", actual.errors) };
        assert_eq!((sample.stamp, sample.world_frame.as_str()), (Stamp(500_000_000), "odom"));
        assert_eq!(sample.world_from_base.translation.vector, Vector::new(1.5, -2.0, 0.0));
        assert_near((sample.world_from_base * Vector::x()).y, 1.0, 1e-9);
        assert_eq!(sample.covariance[(1, 1)], if text.contains("sigma") { 0.25 } else { 0.0 });
    }
}

#[test]
fn invalid_odometry_is_reported_and_loses_only_its_own_samples() {
    for (text, expected_count, expected_error) in [
        ("time_s,x,y\n0,0,0\n", 0, "qx, qy, qz and qw, or yaw_deg"),
        ("time_s,x,yaw_deg\n0,0,0\n", 0, "the column y is missing"),
        ("time_s,x,y,yaw_deg\n0,0,0,0\n1,NaN,0,0\n2,0,0,0\n", 2, "line 3: x is \"NaN\""),
        ("time_s,x,y,qx,qy,qz,qw\n0,0,0,0,0,0,0\n1,0,0,0,0,0,1\n", 1, "line 2: the quaternion"),
        ("time_s,x,y,yaw_deg,position_sigma_m\n0,0,0,0,-1\n", 0, "a number of at least 0"),
    ] {
        let actual = read_side_file("odom.csv", text);
        assert_eq!((actual.image_count, actual.odometry.len()), (1, expected_count), "{text:?}");
        assert!(actual.errors.contains("odom.csv") && actual.errors.contains(expected_error), "{}", actual.errors);
    }
}
