"""`microdet serve`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Option


def serve(
    camera: Annotated[
        str | None, Option(help="sim, genicam, genicam:ID, usb:N, or a folder, an image or a video.")
    ] = None,
    cti: Annotated[list[Path] | None, Option(help="A GenTL producer, in place of those installed.")] = None,
    model: Annotated[
        str | None, Option(help="compact, resnet50 or a folder. By default resnet50 on a GPU.")
    ] = None,
    calibration: Annotated[Path | None, Option(help="A calibration file, for microns.")] = None,
    zoom: Annotated[str | None, Option(help="The zoom that is set now, such as 2x.")] = None,
    workspace: Annotated[
        Path | None, Option(help="A folder for captures, retrained models and the calibration.")
    ] = None,
    host: Annotated[
        str | None, Option(help="127.0.0.1 by default. Beyond loopback, a token is needed.")
    ] = None,
    port: Annotated[int | None, Option(help="8000 by default; 0 takes a free one.")] = None,
    token: Annotated[
        str | None, Option(help="Better set as MICRODET_TOKEN, which others cannot list.")
    ] = None,
    device: Literal["auto", "cpu", "cuda", "tensorrt"] | None = None,
    uncalibrated: Annotated[
        bool, Option("--uncalibrated", help="Start the simulator without its exact calibration.")
    ] = False,
    config: Annotated[Path | None, Option(envvar="MICRODET_CONFIG", help="A TOML file of settings.")] = None,
) -> None:
    """Serve the parts that a camera sees, over REST and a WebSocket."""
    from microdet.server import running
    from microdet.server.settings import load_settings

    settings = load_settings(
        config,
        camera=camera,
        cti=cti or None,
        model=model,
        calibration=calibration,
        zoom=zoom,
        workspace=workspace,
        host=host,
        port=port,
        token=token,
        device=device,
        sim={"calibrated": False} if uncalibrated else None,
    )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    running.serve(settings)
