"""Commands that fit a twin to measurements, and learn from it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from beamtwin.cli import options
from beamtwin.cli.output import show_report_path, show_results, working

app = typer.Typer()

Codebook = Annotated[Path | None, Option(metavar="FILE", help="The array's beams: weights or measured patterns.")]
CodebookKeys = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="How to read --codebook: codebook.file_values, file_beams, file_angles."),
]
Prior = Annotated[
    list[Path] | None, Option(metavar="DATA", help="Data from the same testbed at another site. Repeat it for many.")
]
Consecutive = Annotated[bool, Option("--consecutive", help="Draw shots that follow each other, not uniformly.")]
Station = Annotated[int | None, Option(metavar="N", min=0, help="The station that the twin is of. By default, 0.")]
Camera = Annotated[int | None, Option(metavar="N", min=0, help="Use this station's camera, wherever it stands.")]


@app.command()
@options.protocol(without=("folds", "seeds", "station", "camera"))
def calibrate(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", help="The scenario file. Its tables and pictures go beside it.")],
    *,
    shots: Annotated[int | None, Option(help="Frames whose powers or label are read. By default, 100.")] = None,
    input: Annotated[str, Option(metavar="box|position|both", help="What locates the transmitter.")] = "both",
    codebook: Codebook = None,
    overrides: CodebookKeys = None,
    prior: Prior = None,
    images: Annotated[
        Path | None, Option(metavar="FOLDER", help="Frames for the backdrop. By default, the data's own.")
    ] = None,
    supervision: options.Supervision = "powers",
    protocol: options.Values,
    station: Station = None,
    camera: Camera = None,
    consecutive: Consecutive = False,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Fit a scenario to a few real frames, keeping the split's test frames out."""
    with working():
        from beamtwin.analysis.twin import calibration

        results = calibration.calibrate(
            data,
            output,
            shots=shots,
            input=input,
            codebook=codebook,
            overrides=overrides or (),
            prior=prior,
            images=images,
            supervision=supervision,
            station=station,
            camera=camera,
            consecutive=consecutive,
            seed=seed,
            overwrite=overwrite,
            **protocol,
        )
    typer.echo(f"Wrote {', '.join(results.details['files'])}", err=True)
    show_results(results, as_json)


@app.command()
@options.protocol(without=("seeds", "station", "camera"))
@options.job()
def transfer(
    data: options.Data,
    *,
    shots: Annotated[str, Option(metavar="LIST", help="Numbers of real frames to learn from.")] = "0,5,10,20,100",
    task: Annotated[str, Option(metavar="beam|blockage", help="For blockage, a shot is one blockage.")] = "beam",
    ahead: Annotated[int, Option(metavar="FRAMES", help="The horizon of the blockage task.")] = 0,
    input: Annotated[
        str | None,
        Option(
            metavar="NAME", help="box, position, mask or image; by default boxes if any. For blockage, powers or box."
        ),
    ] = None,
    prior: Prior = None,
    codebook: Codebook = None,
    overrides: CodebookKeys = None,
    twin: Annotated[str | None, Option(metavar="FILE", help="Use this scenario as it is, and fit none.")] = None,
    model: Annotated[
        str | None, Option(help="A network of that input. By default beamnet, mask-lenet or rgb-resnet.")
    ] = None,
    detector: Annotated[
        str | None, Option(help="The one that made the masks of --layer, if not the shipped one.")
    ] = None,
    supervision: options.Supervision = "powers",
    protocol: options.Values,
    station: Station = None,
    camera: Camera = None,
    seeds: Annotated[int, Option(help="Draws of the shots, in each fold.")] = 5,
    consecutive: Consecutive = False,
    ablation: Annotated[bool, Option(help="Also leave out each part of the twin in turn.")] = True,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Score a twin fitted to a few real frames, beside learning from those frames alone."""
    with working():
        from beamtwin.analysis.twin import transfer as study
        from beamtwin.analysis.twin.transfer_plots import ablation_table

        results = study.transfer(
            data,
            options.split_list(shots, int, "--shots"),
            task=task,
            ahead=ahead,
            input=input,
            prior=prior,
            codebook=codebook,
            overrides=overrides or (),
            twin=twin,
            model=model,
            detector=detector,
            supervision=supervision,
            station=station,
            camera=camera,
            seeds=seeds,
            consecutive=consecutive,
            ablation=ablation,
            **protocol,
            **job,
        )
    show_report_path(job["output"])
    show_results(results, as_json)
    if results.details["ablation"] and not as_json:
        show_results(ablation_table(results), as_json)
