"""The main jobs, in Chromium. Every wait is for a condition."""

import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.labelling.store import StoreError

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

PATIENCE = 240_000  # milliseconds: a new program may have to compile its kernels
expect.set_options(timeout=PATIENCE)


class Tab:
    """The page as its user works it, in the image's own coordinates."""

    def __init__(self, page):
        self.page, self.press = page, page.keyboard.press

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def read(self, expression, until="true"):
        """The value of an expression on the page's state, in the first frame in which a condition holds."""
        return self.page.evaluate(f"""async () => {{
            const all = ["state", "stage", "outbox", "navigation"].map((name) => import(`./${{name}}.js`));
            const exported = Object.assign({{}}, ...await Promise.all(all));
            const {{ state, objects, pointIds, view, unsaved, isBusy }} = exported;
            const end = performance.now() + {PATIENCE};
            do {{
                await new Promise(requestAnimationFrame);
                if (performance.now() > end) throw new Error("the condition never held");
            }} while (!state.sheet || !({until}));
            return {expression};
        }}""")

    def wait(self, condition):
        self.read("null", condition)

    def saved(self):
        self.wait("!unsaved.size && !isBusy()")

    @property
    def name(self):
        return self.read("state.job.names.get(state.sheet.id)")

    def points(self, index=0):
        return np.array(self.read(f"pointIds().map((id) => objects()[{index}].marks[id]?.at ?? [NaN, NaN])"))

    def spot(self, place):
        corner = self["#canvas"].bounding_box()
        return np.add(
            self.read(f"view.measure().toScreen({[*map(float, place)]})"), (corner["x"], corner["y"])
        ).tolist()

    def click(self, *places):
        for place in places:
            self.page.mouse.click(*self.spot(place))

    def drag(self, start, end, drop=True):
        self.page.bring_to_front()  # a tab behind another gets its events slowly
        self.page.mouse.move(*self.spot(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.spot(end), steps=3)
        if drop:
            self.page.mouse.up()

    def leave_by(self, key):
        image = self.read("state.sheet.id")
        self.press(key)
        self.wait(f"state.sheet.id !== {image} && !unsaved.size")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens a tab. No test may end with an error in a script, or with a request for another address."""
    faults = []

    def visit(url):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        (tab := Tab(page)).wait("true")
        return tab

    with browser.new_context(viewport={"width": 1100, "height": 720}) as context:
        context.set_default_timeout(PATIENCE)
        yield visit
    assert faults == []


@pytest.fixture
def start(open_job, model_path, visit):
    """Opens a job that has a model from the start, and a tab on it."""
    with ExitStack() as stack:

        def start(*source):
            job = open_job(*source, given=model_path)
            return job, visit(stack.enter_context(job.serving()))

        yield start


@contextmanager
def program(*arguments):
    command = [sys.executable, "-m", "lineament", "label", *arguments, "--no-browser", "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_from_the_first_click_through_a_kill_to_a_label_file(photos, truths, visit):
    with program(photos) as (_, url):
        tab = visit(url)
        first = tab.name
        tab.click(*truths[first])
        tab.press("t")
        tab.page.keyboard.type("stalk\n")
        tab.leave_by("Enter")
        tab.wait("objects().length")
        second, proposed = tab.name, tab.points()
        assert np.linalg.norm(proposed - truths[second], axis=1).mean() < 8
    expect(tab["#alarm"]).to_contain_text("Cannot save")
    tab.drag(proposed[0], (20, 30))
    expect(tab["#kept"]).to_have_text("Not saved")
    with program(photos) as (process, again):
        assert again == url
        expect(tab["#alarm"]).to_be_hidden()
        tab.saved()
        tab.page.reload()
        assert tab.name == second
        assert tab.points()[0] == pytest.approx((20, 30), abs=0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    (sample,) = data = lm.read_dataset(photos.parent / "photos-labels.csv")
    assert (sample.image.name, sample.checked, data.names[-1]) == (first, True, "stalk")
    assert sample.points == pytest.approx(truths[first], abs=0.5)


def test_correct_accept_undo_and_finish(start):
    job, tab = start()
    image, proposed = job.ids[tab.name], tab.points()
    tab.drag(proposed[2], proposed[2] + 6, drop=False)
    expect(tab["#magnifier"]).to_be_visible()
    tab.wait(f"objects()[0].marks['3'].at[0] !== {proposed[3, 0]}")  # the others follow during the drag
    tab.page.mouse.up()
    tab.press("h")
    tab.click(tab.points()[8])
    tab.press("x")
    tab.leave_by("Enter")
    (stored,) = job.work.annotation(image).objects
    assert stored.checked and stored.marks["2"].hidden and stored.marks["8"].missing
    assert stored.marks["2"].at == pytest.approx(proposed[2] + 6, abs=0.5)

    tab.leave_by("Control+z")
    assert job.work.state(image) == "started"
    for _ in range(3):
        tab.press("Control+z")
    assert (tab.points() == proposed).all()
    for _ in range(4):
        tab.press("Control+Shift+z")
    tab.saved()
    assert job.work.annotation(image).objects == [stored]

    tab.leave_by(".")
    skipped = tab.name
    tab.leave_by("s")
    tab.press("Control+s")
    tab["#format"].select_option("coco")
    job.places.labels("coco").write_text("{}")
    tab["#save-now"].click()
    tab["#replace"].click()
    expect(tab["#save-outcome"]).to_contain_text("Saved 1 checked object and 10 proposed")
    assert skipped not in [sample.image.name for sample in lm.read_dataset(job.places.labels("coco"))]
    assert lm.load(job.places.model).point_count == 12


def test_missed_objects_are_placed_by_a_box_and_by_two_clicks(start, photos, test_set):
    (folder := photos.parent / "pair").mkdir()
    Image.fromarray(np.hstack([test_set[0].image, test_set[1].image])).save(folder / "pair.png")
    left, right = test_set[0].points, test_set[1].points + np.array([160, 0])
    _, tab = start(folder)
    tab.press("d")
    tab.drag(left.min(0), left.max(0))
    tab.wait("objects().length")
    tab.press("n")
    for _ in range(2):
        tab.wait("true")
        tab.click(right[int(tab["#hint b"].last.inner_text().removeprefix("point "))])
    tab.wait("Object.keys(objects()[1].marks).length === 12")
    assert np.abs([tab.points(0) - left, tab.points(1) - right]).max() < 4
    tab.press("Delete")
    tab.press("f")
    tab.wait("objects().length === 2")
    assert np.abs(tab.points(1) - right).max() < 4


def test_the_scheme_grows_and_the_ruler_sets_the_scale(start):
    job, tab = start()
    first = tab.name
    tab.leave_by("Enter")
    tab.press("0")
    tab.press("j")
    tab.click(*tab.points()[:3])
    tab.press("p")
    tab.click((80, 80))
    tab.press("r")
    tab.drag((10, 10), (110, 10))
    tab["#length"].fill("2")
    tab["#unit"].select_option("cm")
    tab["[value=all][name=scope]"].check()
    tab.press("Enter")
    tab.saved()
    assert job.work.settings.scale == pytest.approx(0.2, rel=0.01)
    assert job.work.scheme.joins == [("0", "1"), ("1", "2")]
    assert len(job.work.scheme.points) == 13
    tab.press("g")
    tab["#cards button"].filter(has_text=first).filter(has_text="Lacks a point").click()
    expect(tab["#hint"]).to_contain_text("Click point 12")
    tab.press("Enter")
    expect(tab["#toast"]).to_contain_text("Place point 12 first")
    tab.press("x")
    expect(tab["#image-state"]).to_have_text("Checked")


def test_two_tabs_do_not_overwrite_each_other(start, visit):
    job, one = start()
    one.saved()
    image, proposed = job.ids[one.name], one.points()
    one.drag(proposed[0], (20, 20))
    one.saved()
    two = visit(one.page.url)
    two.page.route("**/api/status*", lambda route: route.abort())  # so that it does not hear of the other's edit
    expect(two["#alarm"]).to_be_visible()
    one.drag((20, 20), (30, 20))
    one.saved()
    two.drag((20, 20), (20, 40))
    expect(two["#alarm"]).to_contain_text("changed in another tab")
    assert job.work.annotation(image).objects[0].marks["0"].at == pytest.approx((30, 20), abs=0.5)
    two.page.unroute("**/api/status*")
    two["#take-theirs"].click()
    two.wait("objects()[0].marks['0'].at[0] > 29")
    expect(two["[data-command=undo]"]).to_be_disabled()


def test_an_edit_that_cannot_be_written_is_told_and_outlives_a_reload(start, monkeypatch):
    job, tab = start()
    image = job.ids[tab.name]

    def full(*_):
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(job.work.store, "write", full)
        tab.drag(tab.points()[0], (20, 20))
        expect(tab["#alarm"]).to_contain_text("Cannot save: the disk is full")
        tab.page.reload()
        tab.wait("true")
    tab.saved()
    assert job.work.annotation(image).objects[0].marks["0"].at == pytest.approx((20, 20), abs=0.5)


def test_names_stay_text_and_a_damaged_image_says_so(start, photos):
    markup = "<img src=x onerror=alert(1)>"
    (photos / f"{markup}.png").write_bytes(b"no image")
    _, tab = start()
    tab["#points li"].first.click()
    tab.press("t")
    tab.page.keyboard.type(f"{markup}\n")
    tab.press("g")
    tab["#cards button"].filter(has_text=markup).click()
    expect(tab["#image-name"]).to_have_text(f"{markup}.png")
    expect(tab["#hint"]).to_contain_text("not an image")
    expect(tab["#points input"].first).to_have_value(markup)
    assert tab["img[src=x]"].count() == 0


def test_zoom_keeps_the_place_under_the_pointer_and_pixels_lie_where_their_points_do(start, photos):
    (folder := photos.parent / "dot").mkdir()
    pixels = np.full((48, 64), 1000, np.uint16)
    pixels[20, 10], pixels[40:] = 3000, 5000
    Image.fromarray(pixels).save(folder / "dot.png")
    _, tab = start(folder)
    spot = np.round(tab.spot((10, 20))).tolist()
    tab.page.mouse.move(*spot)
    zoom = tab.read("view.zoom")
    tab.page.mouse.wheel(0, -400)
    tab.wait(f"view.zoom > {2 * zoom}")
    assert tab.spot((10, 20)) == pytest.approx(spot, abs=2)

    def level(x, y):
        return f"view.canvas.getContext('2d').getImageData(...view.toScreen([{x}, {y}]), 1, 1).data[0]"

    places = (9.6, 19.6), (10.4, 20.4), (9.4, 20), (10, 20.6)
    assert [tab.read(level(*place)) for place in places] == pytest.approx([128, 128, 0, 0], abs=10)
    tab.press("c")
    tab["#brightness"].fill("0.5")
    tab.wait(f"{level(10, 20)} > 180")
