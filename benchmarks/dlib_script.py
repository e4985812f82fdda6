"""What a user of dlib writes to fit a folder of photos: dlib_script.py PREDICTOR FOLDER OUTPUT [BOXES]."""

import csv
import sys
from pathlib import Path

import dlib


def main(predictor: str, folder: str, output: str, box_file: str | None = None) -> None:
    predict, detect = dlib.shape_predictor(predictor), dlib.get_frontal_face_detector()
    rows = list(csv.reader(Path(box_file).read_text().splitlines()))[1:] if box_file else []
    boxes = {Path(name).name: dlib.rectangle(*(round(float(side)) for side in sides)) for name, *sides in rows}
    with Path(output).open("w", newline="") as file:
        writer = csv.writer(file)
        for path in sorted(Path(folder).glob("*.jpg")):
            image = dlib.load_rgb_image(str(path))
            for box in [boxes[path.name]] if box_file else detect(image, 0):
                writer.writerow(
                    [path.name, *(value for part in predict(image, box).parts() for value in (part.x, part.y))]
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
