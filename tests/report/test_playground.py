"""The playground's mathematics and controls, as a browser runs them."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import lfilter

from hyla.core.errors import InputError
from hyla.report.playground import write_playground

# The mean and SD of each parameter: by quadrature for the heights, and in closed form for the rest.
EXACT = {
    "heights": [[153.3219, 1.5763], [8.5836, 1.1653]],
    "peaks": [[0.8, np.hypot(0.45, 4 * 0.21**0.5)], [0.6, np.hypot(0.45, 3 * 0.21**0.5)]],
    "banana": [[0, 1], [0.7, np.hypot(0.35, 0.7 * 2**0.5)]],
    "funnel": [[0, 1], [-(np.euler_gamma + np.log(2)) / 2, np.pi / 8**0.5]],
}
SEEDS = 30


@pytest.fixture(scope="module")
def playground_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("playground") / "playground.html"
    write_playground(path)
    return path


@pytest.fixture
def page(open_page, playground_file):
    """With reduced motion, so that nothing happens unless the test asks."""
    return open_page(playground_file, reduced_motion="reduce")


@pytest.fixture(scope="module")
def maths(browser, playground_file):
    """One page for the tests that only call its functions, and so leave it as it was."""
    page = browser.new_page(reduced_motion="reduce", offline=True)
    page.goto(playground_file.as_uri())
    yield page
    page.close()


def summaries(page, steps, **settings):
    """Of one run from each seed."""
    return page.evaluate(
        """([settings, steps, seeds]) => Array.from({ length: seeds }, (_, seed) => {
            const run = new Run({ ...startingSettings(settings.posterior), ...settings, seed });
            run.advance(steps);
            const { parameters, ...summary } = summarise(run);
            return { ...summary, moments: parameters.map(({ mean, sd }) => [mean, sd]) };
        })""",
        [settings, steps, SEEDS],
    )


def across(runs, name):
    return np.array([run[name] for run in runs])


def assert_within_monte_carlo_error(estimates, exact, largest_error):
    """The error is measured between the seeds, so it owes nothing to the page's own ESS."""
    error = estimates.std(axis=0, ddof=1) / np.sqrt(len(estimates))
    assert np.all(error < largest_error)
    assert np.all(np.abs(estimates.mean(axis=0) - exact) < 5 * error)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def click(page, selector):
    """Without waiting for frames, which are slow on a busy machine."""
    page.locator(selector).dispatch_event("click")


def slide(page, name, value):
    stop = page.evaluate("([name, value]) => SLIDER_STOPS[name].indexOf(value)", [name, value])
    page.fill(f"#{name}", str(stop))


def test_the_posteriors_grids_and_gradients_are_exact(maths):
    for name, exact in EXACT.items():
        found = maths.evaluate(
            """(name) => {
                const posterior = POSTERIORS[name], grid = new Grid(posterior), random = new Random(1);
                const points = Array.from({ length: 50 }, () =>
                    posterior.axes.map(({ view: [low, high] }) => low + (high - low) * random.uniform()));
                const slope = ([x, y], dx, dy) =>
                    (posterior.logDensity([x + dx, y + dy]) - posterior.logDensity([x - dx, y - dy])) / (2 * (dx + dy));
                return {
                    moments: grid.moments.map(({ mean, sd }) => [mean, sd]),
                    weights: grid.weights,
                    gradients: points.map(posterior.gradient),
                    differences: points.map((point) => [slope(point, 1e-5, 0), slope(point, 0, 1e-5)]),
                };
            }""",
            name,
        )
        np.testing.assert_allclose(found["moments"], exact, atol=1e-4 if name == "heights" else 2e-3)
        np.testing.assert_allclose(found["weights"], [0.3, 0.7] if name == "peaks" else [], atol=1e-6)
        np.testing.assert_allclose(found["gradients"], found["differences"], rtol=1e-6, atol=1e-6)

    # The banana is a standard normal bent, so its 80% contour is a circle once straightened.
    contour = maths.evaluate(
        "() => { const grid = new Grid(POSTERIORS.banana); return grid.contour(grid.levelHolding(0.8)).flat(); }"
    )
    x, y = np.array(contour).T
    assert len(x) > 100
    np.testing.assert_allclose(np.hypot(x, (y - 0.7 * x**2) / 0.35), np.sqrt(-2 * np.log(0.2)), rtol=0.02)


def test_every_sampler_finds_the_heights_posterior(maths):
    # HMC's steps are coarse, so that it is wrong unless its accept step is right.
    for settings in (
        {"sampler": "metropolis"},
        {"sampler": "coupled"},
        {"sampler": "hmc", "stepSize": 1, "leapfrogSteps": 2},
    ):
        runs = summaries(maths, 5000, posterior="heights", **settings)
        assert_within_monte_carlo_error(across(runs, "moments"), EXACT["heights"], largest_error=0.025)


def test_ess_is_that_of_an_autoregression(maths):
    # It is n (1 - rho) / (1 + rho). Long series are cut into blocks and short ones are not.
    for length, rho in ((1000, 0.5), (1000, -0.3), (20_000, 0.9)):
        noise = np.random.default_rng(1).normal(size=(10, length))
        series = str(lfilter([1], [1, -rho], noise).round(3).tolist())
        ess = maths.evaluate(
            "(text) => JSON.parse(text).map((draws) => effectiveSampleSize(Float64Array.from(draws)))", series
        )
        assert np.mean(ess) == pytest.approx(length * (1 - rho) / (1 + rho), rel=0.25)


def test_acceptance_falls_with_the_window_and_ess_peaks_between(maths):
    narrow, right, wide = (
        summaries(maths, 3000, posterior="heights", sampler="metropolis", windowWidth=width)
        for width in (0.4, 6, 25)
    )
    assert across(narrow, "acceptance").min() > 0.85
    assert across(right, "acceptance") == pytest.approx(0.4, abs=0.07)
    assert across(wide, "acceptance").max() < 0.08
    assert across(right, "ess").mean() > 3 * max(across(narrow, "ess").mean(), across(wide, "ess").mean())


def test_one_chain_stays_on_its_peak_and_coupled_chains_weigh_both(maths):
    alone = summaries(maths, 2000, posterior="peaks", sampler="metropolis")
    assert np.median(across(alone, "weights"), axis=0).tolist() == [1, 0]

    coupled = summaries(maths, 10_000, posterior="peaks", sampler="coupled")
    assert_within_monte_carlo_error(across(coupled, "weights"), [0.3, 0.7], largest_error=0.015)

    # On one round peak, chains of heats a > b swap with probability 2b / (a + b).
    heats = 1 / (1 + 0.05 * np.arange(4))
    mild = summaries(maths, 3000, posterior="peaks", sampler="coupled", start=[2, 1.5], **{"lambda": 0.05})
    assert_within_monte_carlo_error(
        across(mild, "swapRates"), 2 * heats[1:] / (heats[:-1] + heats[1:]), largest_error=0.003
    )


def test_leapfrog_is_of_second_order_and_diverges_in_the_neck(maths):
    coarse, fine = maths.evaluate(
        """[50, 100].map((leapfrogSteps) => new Hamiltonian(POSTERIORS.banana, [0, 0], { leapfrogSteps })
            .trajectory({ point: [1, 0.2], momentum: [-1, 0.5] }, 1 / leapfrogSteps).energyError)"""
    )
    assert coarse / fine == pytest.approx(4, rel=0.05)

    assert across(summaries(maths, 300, posterior="heights", sampler="hmc"), "divergences").sum() == 0
    funnel = summaries(maths, 1000, posterior="funnel", sampler="hmc", stepSize=0.3)
    assert across(funnel, "divergences").min() > 10
    assert across(funnel, "moments")[:, 1, 1].mean() < 0.8 * EXACT["funnel"][1][1]


def test_each_lesson_ends_in_its_advice(page):
    endings = {
        "goodWindow": "agree with the grid",
        "narrowWindow": "widen the window",
        "wideWindow": "narrow the window",
        "onePeak": "cannot cross the valley",
        "bothPeaks": "right share of its time|weights settle",
        "trajectories": "agree with the grid|paths bend",
        "divergences": "neck is too tight",
    }
    assert page.locator("#lessons button").count() == len(endings)
    for lesson, ending in endings.items():
        click(page, f"[value={lesson}]")
        assert re.search(ending, page.text_content("#advice"))
        assert page.get_attribute("#lessons [aria-pressed=true]", "value") == lesson

    # In the last lesson, leapfrog steps are unstable where tau is under half the step size.
    marked = np.array(page.evaluate("playground.run.divergences"))
    assert np.median(marked[:, 1]) == pytest.approx(np.log(0.3 / 2), abs=0.5)
    assert texts(page, "#divergences") == [str(len(marked))]


def test_stepping_resetting_and_restarting(page):
    assert texts(page, "#play, #steps, #acceptance") == ["Play", "0", "–"]  # noqa: RUF001
    assert texts(page, "#estimates td:last-child") == ["153.32", "1.58", "8.58", "1.17"]

    def thousand_steps():
        click(page, "#skip")
        return texts(page, "#steps, #estimates td")

    first = thousand_steps()
    page.press("#step", "Enter")
    assert texts(page, "#steps") == ["1,001"]
    click(page, "#reset")
    assert thousand_steps() == first
    page.fill("#seed", "2")
    page.press("#seed", "Enter")
    second = thousand_steps()
    assert second[0] == "1,000"
    assert second != first
    page.fill("#seed", "-1")
    page.press("#seed", "Enter")
    assert page.input_value("#seed") == "2"

    x, y = page.evaluate("playground.stage.frame.pixel([157, 7])")
    page.click("#stage", position={"x": x, "y": y})
    assert page.evaluate("playground.run.position") == pytest.approx([157, 7], abs=0.05)
    assert texts(page, "#steps") == ["0"]
    page.press("#stage", "ArrowLeft")
    assert page.evaluate("playground.run.position") == pytest.approx([156.3, 7], abs=0.05)

    page.evaluate("playground.skip(2 * MOST_STEPS)")
    assert texts(page, "#steps") == ["100,000"]


def test_the_sliders_reach_the_samplers(page):
    page.press("#windowWidth", "End")
    click(page, "#skip")
    assert "narrow the window" in page.text_content("#advice")
    assert page.locator("#lessons [aria-pressed=true]").count() == 0

    page.press("[value=metropolis]", "ArrowRight")
    slide(page, "windowWidth", 6)
    slide(page, "lambda", 0.2)
    assert texts(page, "#ladder .heat") == ["1.00", "0.83", "0.71", "0.62"]
    slide(page, "lambda", 40)
    click(page, "#skip")
    assert "lower the heat" in page.text_content("#advice")

    page.press("[value=coupled]", "ArrowRight")
    assert [page.is_visible(f"#{name}") for name in ("windowWidth", "lambda", "stepSize")] == [
        False,
        False,
        True,
    ]
    slide(page, "stepSize", 0.02)
    slide(page, "leapfrogSteps", 3)
    click(page, "#skip")
    assert page.evaluate("playground.run.recentMoves.at(-1).path.length") == 4
    assert "more leapfrog steps" in page.text_content("#advice")

    page.press("[value=heights]", "ArrowRight")
    assert texts(page, "#estimates td:last-child")[:2] == ["30%", "70%"]


def test_it_plays_by_itself_on_a_dark_brazilian_phone(open_page, playground_file):
    page = open_page(playground_file, width=380, locale="pt-BR", color_scheme="dark", device_scale_factor=2)
    assert texts(page, "#play") == ["Pausar"]
    slide(page, "speed", 300)
    expect(page.locator("#steps")).to_have_text(re.compile(r"\d\d"), timeout=30_000)
    click(page, "#play")
    before = page.evaluate("playground.run.steps")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("playground.run.steps") == before

    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.evaluate("byId('stage').width / byId('stage').clientWidth") == 2
    chain_colour = "Array.from(playground.stage.pen.context.getImageData(...playground.stage.frame.nearestPixel(playground.run.position).map((length) => 2 * length), 1, 1).data)"
    click(page, "#reset")
    assert page.evaluate(chain_colour) == [0x56, 0xB4, 0xE9, 255]

    assert page.get_attribute("html", "lang") == "pt-BR"
    assert texts(page, "#estimates td:last-child")[0] == "153,32"
    click(page, "#language")
    assert page.get_attribute("html", "lang") == "en"
    assert texts(page, "#play, #reset") == ["Play", "Reset"]
    assert "" not in texts(page, "[data-word]")

    def keys(table):
        return {key: keys(value) if isinstance(value, dict) else type(value) for key, value in table.items()}

    assert keys(page.evaluate("ENGLISH")) == keys(page.evaluate("PORTUGUESE"))


def test_the_policy_allows_one_script_and_one_style_sheet(playground_file):
    policy = re.search(r'Content-Security-Policy" content="([^"]*)"', playground_file.read_text("utf-8"))[1]
    sources = dict(directive.split() for directive in policy.split(";"))
    assert sources["default-src"] == "'none'"
    allowed = {name: source[:8] for name, source in sources.items() if source != "'none'"}
    assert allowed == {"script-src": "'sha256-", "style-src": "'sha256-"}


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match="playground cannot be written"):
        write_playground(tmp_path / "missing" / "playground.html")
