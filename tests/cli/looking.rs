//! `export`, `view`, `preview` and `completions`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use cutout::Cutout;

use crate::common::{Sandbox, tube};
use crate::extras::soma_with_tubes;

/// Each row's type, x, y, z, radius and parent. Fails unless ids run from 1 and parents come first.
fn swc(sandbox: &Sandbox, name: &str) -> Vec<[f32; 6]> {
    let text = fs::read_to_string(sandbox.path(name)).unwrap();
    let row = |(line, id): (&str, u16)| {
        let cells: Vec<f32> = line.split(' ').map(|cell| cell.parse().unwrap()).collect();
        assert!(cells[0] == f32::from(id) && (cells[6] == -1.0 || (1.0..cells[0]).contains(&cells[6])), "{line}");
        cells[1..].try_into().unwrap()
    };
    text.lines().filter(|line| !line.starts_with('#')).zip(1..).map(row).collect()
}

#[test]
fn swc_of_a_line_and_a_fork() {
    let is_fork = |x: usize, y: usize| y.abs_diff(60).abs_diff(x.saturating_sub(50)) < 3;
    let label_at = |[x, y, z]: [usize; 3]| match z {
        3..6 => u64::from(y.abs_diff(60) < 3),
        10..14 => 2 * u64::from(is_fork(x, y)),
        _ => 0,
    };
    let sandbox = Sandbox::with(&Cutout::from_fn([100, 120, 16], label_at).unwrap());
    let skeletons = sandbox.skeletons("plain", "--simplify 0");
    sandbox.ok("run volume --min-shards 2 --simplify 0");
    sandbox.ok("export volume --swc sharded");
    sandbox.ok("export plain --swc unsharded");
    assert_eq!(sandbox.files("sharded"), sandbox.files("unsharded"));
    sandbox.ok("export volume --swc ends --spacing 1e9");
    for (label, tips_and_forks) in [(1, 2), (2, 4)] {
        let rows = swc(&sandbox, &format!("sharded/{label}.swc"));
        assert_eq!(rows.len(), skeletons[&label].vertices.len());
        assert!(rows.iter().all(|&[kind, x, y, z, ..]| kind == 0.0 && skeletons[&label].vertices.contains(&[x, y, z])));
        assert_eq!(rows.iter().filter(|row| row[5] == -1.0).count(), 1);
        assert_eq!(swc(&sandbox, &format!("ends/{label}.swc")).len(), tips_and_forks);
    }
    sandbox.fails("export volume --swc sharded --spacing 160", &["exists and differs", "--force"]);
    sandbox.ok("export volume --swc sharded --spacing 160 --force --labels 1");
    assert!((10..=13).contains(&swc(&sandbox, "sharded/1.swc").len()));
    sandbox.fails("export volume --swc some --labels 1,9", &["no skeleton of label 9"]);
    sandbox.fails("export nowhere --swc none", &["nowhere/info does not exist"]);
    fs::write(sandbox.path("plain/1"), [9, 0, 0, 0, 1, 0, 0, 0]).unwrap();
    sandbox.fails("export plain --swc cut", &["label 1 is cut off"]);
}

#[test]
fn swc_is_rooted_in_the_soma() {
    let sandbox = soma_with_tubes();
    sandbox.ok("run volume --soma-detect 10 --soma-accept 10 --soma-const 3 --min-cable-length 5");
    sandbox.ok("export volume --swc swc --soma-radius 10");
    let rows = swc(&sandbox, "swc/1.swc");
    assert_eq!([&rows[0][..4], &rows[0][5..]].concat(), [1.0, 64.5, 64.5, 20.5, -1.0]);
    assert!(rows[1..].iter().all(|row| row[0] == 0.0 && row[5] > 0.0));
}

#[test]
fn swc_follows_another_writers_transform_and_attributes() {
    let sandbox = Sandbox::empty();
    fs::create_dir(sandbox.path("theirs")).unwrap();
    let info = r#"{"@type": "neuroglancer_skeletons", "sharding": null, "transform": [2,0,0,1, 0,3,0,0, 0,0,4,0],
        "vertex_attributes": [{"id": "types", "data_type": "uint8", "num_components": 1},
                              {"id": "radius", "data_type": "float32", "num_components": 1}]}"#;
    fs::write(sandbox.path("theirs/info"), info).unwrap();
    let floats = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let (counts, edge) = (vec![2, 0, 0, 0, 1, 0, 0, 0], vec![0, 0, 0, 0, 1, 0, 0, 0]);
    let bytes = [counts, floats(&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0]), edge, vec![9, 9], floats(&[5.0, 6.0])].concat();
    fs::write(sandbox.path("theirs/3.gz"), store::compression::gzip(&bytes, 1)).unwrap();
    sandbox.ok("export theirs --swc swc");
    assert_eq!(swc(&sandbox, "swc/3.swc"), [[0.0, 3.0, 3.0, 4.0, 6.0, -1.0], [0.0, 1.0, 0.0, 0.0, 5.0, 1.0]]);
}

/// A running `view`.
struct Served {
    child: Child,
    address: String,
    secret: String,
}

impl Served {
    fn start(sandbox: &Sandbox) -> Self {
        let mut child = sandbox.command("view volume").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let state = percent_encoding::percent_decode_str(link.split_once("#!").unwrap().1).decode_utf8().unwrap();
        let layer = serde_json::from_str::<serde_json::Value>(&state).unwrap()["layers"][0].take();
        let parts: Vec<_> = layer["source"][1].as_str().unwrap().rsplit('/').collect();
        let served = Self { child, address: parts[2].into(), secret: parts[1].into() };
        assert!(served.address.starts_with("127.0.0.1:") && served.secret.len() == 32 && layer["segments"][0] == "7");
        served
    }

    /// The status and body of a request, in which `$` stands for the secret.
    fn ask(&self, request: &str, header: &str) -> (u16, Vec<u8>) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(
            stream,
            "{} HTTP/1.1\r\nHost: here\r\nConnection: close\r\n{header}\r\n",
            request.replace('$', &self.secret)
        )
        .unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        let body = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
        (str::from_utf8(&reply[9..12]).unwrap().parse().unwrap(), reply[body..].to_vec())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[test]
fn view_serves_its_two_folders_and_nothing_else() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume");
    fs::write(sandbox.path("private"), "not to be served").unwrap();
    #[cfg(unix)]
    for (target, link) in [("private", "volume/link"), ("private", "volume/packed.gz"), ("", "volume/up")] {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    let (served, shard) = (Served::start(&sandbox), fs::read(sandbox.path("volume/skeletons_mip_0/0.shard")).unwrap());
    let get_shard = |header: &str| served.ask("GET /$/skeletons/0.shard", header);
    assert_eq!(get_shard(""), (200, shard.clone()));
    assert_eq!(get_shard("range: bytes=3-9\r\n"), (206, shard[3..10].to_vec()));
    assert_eq!(get_shard("Range: bytes=3-99999999\r\n"), (206, shard[3..].to_vec()));
    assert_eq!(get_shard("Range: bytes=-4\r\n"), (206, shard[shard.len() - 4..].to_vec()));
    assert_eq!(get_shard("Range: bytes=99999999-\r\n").0, 416);
    let (status, chunk) = served.ask("GET /$/volume/0/32-64_0-32_0-32", "");
    assert!(status == 200 && chunk.len() % (32 * 32 * 32) == 0 && chunk.contains(&7));

    let absolute = format!("/$/volume/{}", sandbox.path("private").display());
    for path in [
        "/",
        "/volume/info",
        "//volume/info",
        "/00000000000000000000000000000000/volume/info",
        "/$/private",
        "/$/../private",
        "/$/volume/",
        "/$/volume/../private",
        "/$/volume/%2e%2e%2fprivate",
        "/$/volume/%252e%252e/private",
        "/$/skeletons/..\\..\\private",
        "/$/volume/link",
        "/$/volume/packed",
        "/$/volume/up/private",
        &absolute,
    ] {
        assert_eq!(served.ask(&format!("GET {path}"), ""), (404, Vec::new()), "{path}");
    }
    assert_eq!(served.ask("DELETE /$/volume/info", "").0, 405);
    assert_ne!(Served::start(&sandbox).secret, served.secret);
}

/// The width, and how many pixels differ from the first.
fn drawn(sandbox: &Sandbox, name: &str) -> (usize, usize) {
    let file = std::io::Cursor::new(fs::read(sandbox.path(name)).unwrap());
    let mut png = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; png.output_buffer_size().unwrap()];
    let width = png.next_frame(&mut pixels).unwrap().width as usize;
    (width, pixels.chunks(3).filter(|pixel| *pixel != &pixels[..3]).count())
}

#[test]
fn pictures_show_the_skeletons() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume");
    sandbox.ok("view volume --png tube.png");
    assert!(matches!(drawn(&sandbox, "tube.png"), (1200, 2000..50_000)));
    sandbox.fails("view volume --png tube.png --labels 8", &["no skeleton of label 8"]);

    let table = sandbox.ok("preview volume --scales 0.5,4 --consts 10");
    let tips: Vec<u32> = table.lines().skip(1).map(|row| row.rsplit('\t').next().unwrap().parse().unwrap()).collect();
    assert!(tips.len() == 2 && tips[0] > 2 && tips[1] == 2, "{table}");
    assert!(matches!(drawn(&sandbox, "preview.png"), (1120, 5000..)));
    sandbox.fails("preview volume --yrange 40,60", &["nothing to trace"]);
    sandbox.fails("preview volume --scales 0", &["scale is 0"]);
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Sandbox::empty().ok(&format!("completions {shell}")).contains("fix-avocados"));
    }
}
