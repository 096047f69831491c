//! Saving and loading.

use serde_json::{Value, json};
use treewise_rooms::{RoomConfig, RoomModel};

use crate::scene::Scene;

#[test]
fn a_model_reloads_bit_for_bit_and_a_damaged_one_is_refused() {
    fn shared<T: Send + Sync>(model: T) -> T {
        model
    }
    let x = Scene::new(2, 3, 10_000, 30, 0).x;
    let model = shared(RoomConfig::default().sources(2).fit(x.samples()).unwrap());
    let text = serde_json::to_string(&model).unwrap();
    assert!(serde_json::from_str::<RoomModel>(&text).unwrap() == model);

    let record: Value = serde_json::from_str(&text).unwrap();
    let damages = [
        ("version", json!(2), "newer"),
        ("window", json!(usize::MAX), "window is out of range"),
        ("window", json!(2 * model.window()), "does not match"),
        ("mean", json!([0.0]), "do not agree"),
        ("deviation", json!([1.0, -1.0, 1.0]), "out of range"),
        ("variance_shares", json!([]), "do not agree"),
        ("delays", json!([0.0]), "delays do not match"),
        ("mixing", json!("*"), "base64"),
        ("mixing", record["unmixing"].clone(), "do not undo"),
    ];
    for (field, value, message) in damages {
        let mut damaged = record.clone();
        damaged[field] = value;
        let error = serde_json::from_value::<RoomModel>(damaged).unwrap_err().to_string();
        assert!(error.contains(message), "{field}: {error}");
    }
}
