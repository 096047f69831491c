//! Checking an output's place, and replacing a file that is there.

use treewise_io::check_writable;

#[test]
fn an_outputs_place_is_checked_without_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    check_writable(&folder.path().join("out.csv")).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    for place in ["", "absent/out.csv", "new/", &"long".repeat(100)] {
        assert!(check_writable(&folder.path().join(place)).is_err(), "{place}");
    }
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_permissions_and_a_link_stays_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use treewise_io::write_file;

    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["out.csv", "link.csv"].map(|name| folder.path().join(name));
    symlink("out.csv", &link).unwrap();
    write_file(&link, |out| out.write_all(b"old")).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    write_file(&link, |out| out.write_all(b"new")).unwrap();
    assert!(link.is_symlink() && std::fs::read(&file).unwrap() == b"new");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
