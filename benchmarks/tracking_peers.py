"""A peer's tracking time, in the peer's own Python: `tracking_peers.py dlib|mediapipe FRAMES.npy [DLIB_MODEL]`.

For each line `START STOP` that it reads, it works on those RGB frames and prints the CPU seconds of all its threads.
"""

import sys
import time

import numpy as np


def dlib_step(model: str):
    import dlib

    detector, predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(model)
    return lambda frame: [predictor(frame, box) for box in detector(frame, 0)]


def mediapipe_step():
    from mediapipe.python.solutions.face_mesh import FaceMesh

    mesh = FaceMesh(static_image_mode=False, max_num_faces=1)
    return lambda frame: mesh.process(frame).multi_face_landmarks


def main(peer: str, frames_file: str, *arguments: str) -> None:
    step, frames = {"dlib": dlib_step, "mediapipe": mediapipe_step}[peer](*arguments), np.load(frames_file)
    if peer == "dlib":  # which is fastest on grey
        frames = np.array([frame @ (0.299, 0.587, 0.114) for frame in frames], np.uint8)
    if not step(frames[0]):
        sys.exit(f"{peer} finds no face")
    for line in sys.stdin:
        start = time.process_time()
        for frame in frames[slice(*map(int, line.split()))]:
            step(frame)
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
