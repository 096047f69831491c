//! A signal leaves no file behind. Only the real binary can show that.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;
use std::time::Duration;

#[test]
fn no_temporary_file_outlives_a_signal() {
    let model = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/models/mixture-1.json");
    for signal in ["INT", "TERM"] {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("signal-{signal}"));
        drop(std::fs::remove_dir_all(&folder));
        std::fs::create_dir_all(&folder).unwrap();
        let mut child = Command::new(env!("CARGO_BIN_EXE_treewise"))
            .arg("sample")
            .arg(&model)
            .args(["-n", "5000000", "-o"])
            .arg(folder.join("draws.csv"))
            .spawn()
            .unwrap();
        // The check of the output's place makes an empty file for a moment.
        let is_writing = || {
            let mut files = folder.read_dir().unwrap().flatten();
            files.any(|file| file.metadata().is_ok_and(|facts| facts.len() > 0))
        };
        while !is_writing() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(folder.read_dir().unwrap().count(), 0);
    }
}
