"""Counts how treewise's kinds agree with ICLabel's. It needs mne-icalabel and onnxruntime.

    python benches/iclabel.py FILE[,FILE...]...

Each argument is one subject's EEG. It is prepared as ICLabel expects: high-passed at 1 Hz, and
average-referenced. The exit status is 1 if a component that ICLabel gives 90% for brain would go.
"""

import sys
import warnings

import mne
import numpy as np
import pandas as pd
from mne_icalabel.iclabel import iclabel_label_components

import treewise

KINDS = ["brain", "muscle", "eye", "heart", "line", "channel", "other"]


def read(path):
    raw = mne.io.read_raw(path, preload=True)
    if raw.get_montage() is None:
        raw.rename_channels(lambda name: name.strip(". "))
        raw.set_montage("standard_1005", match_case=False)
    last = np.flatnonzero(raw.get_data().any(axis=0))[-1]
    return raw.crop(0, raw.times[last]).filter(1, None).set_eeg_reference()


def verdicts(model, raw):
    ica = model.fit(raw).to_mne(raw)
    artefacts = ("eog", "ecg", "muscle", "line_noise", "ch_noise")
    dropped = [u for label in artefacts for u in ica.labels_.get(label, [])]
    chances = iclabel_label_components(raw, ica, inplace=False)
    return pd.DataFrame(
        {
            "ours": model.kinds_,
            "iclabel": np.take(KINDS, chances.argmax(axis=1)),
            "chance": chances.max(axis=1),
            "dropped": np.isin(range(len(chances)), dropped),
        }
    )


def main():
    warnings.simplefilter("ignore")
    mne.set_log_level("error")
    raws = [mne.concatenate_raws(list(map(read, files.split(",")))) for files in sys.argv[1:]]
    lost = 0
    for model in (treewise.TCA(), treewise.ICA(algorithm="infomax")):
        found = pd.concat([verdicts(model, raw) for raw in raws], ignore_index=True)
        print(model, pd.crosstab(found.ours, found.iclabel), sep="\n")
        is_sure, is_brain = found.chance >= 0.9, found.iclabel == "brain"
        for name, rows in (("all", found), ("ICLabel 90% sure", found[is_sure])):
            print(f"{name}: {(rows.ours == rows.iclabel).sum()} of {len(rows)} agree")
        for name, rows in (("brain", found[is_brain]), ("90% brain", found[is_brain & is_sure])):
            print(f"{name}: {rows.dropped.sum()} of {len(rows)} dropped")
        lost += found.dropped[is_brain & is_sure].sum()
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
