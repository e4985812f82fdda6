"""Train the bundled face model on lfpw-train and helen-dev, and write it into the package."""

import argparse
import dataclasses
from pathlib import Path

import lineament as lm

TERMS = (
    "Research use only: trained on LFPW (Belhumeur et al., 2011) and Helen (Le et al., 2012) "
    "with the iBUG 300-W labels (Sagonas et al., 2013)."
)
OPEN_LINES = range(17), range(17, 22), range(22, 27), range(27, 31), range(31, 36)
LOOPS = range(36, 42), range(42, 48), range(48, 60), range(60, 68)
SETS = "lfpw-train", "helen-dev"
STEPS = 20_000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared/data", help="the folder that holds faces/")
    parser.add_argument("--checkpoint", default="benchmarks/out/face.checkpoint", help="from which training goes on")
    parser.add_argument("--output", default=Path(__file__).parents[1] / "src/lineament/models/face.lineament")
    options = parser.parse_args()
    faces = options.data / "faces"
    data = lm.read_dataset([faces / name for name in SETS], boxes=[faces / f"{name}.boxes.csv" for name in SETS])
    model = lm.train(data, "deep", terms=TERMS, steps=STEPS, checkpoint=options.checkpoint)
    outlines = *map(tuple, OPEN_LINES), *((*loop, loop[0]) for loop in LOOPS)
    dataclasses.replace(model, outlines=outlines).save(options.output)
    print(*(f"{label}: {text}" for label, text in model.describe()), sep="\n")
