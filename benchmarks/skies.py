"""Lensed skies beside lenspyx, from the same harmonics and at the same accuracy."""

from time import perf_counter

import healpy
import numpy as np

import cobaya_lenscov as lenscov
from cobaya_lenscov.core.spectra import resized
from cobaya_lenscov.parallel import threads_per_rank
from cobaya_lenscov.simulation import harmonics, remapping
from cobaya_lenscov.simulation.lensed_skies import memory_needed

from .measuring import isolated, once, row, white_noise


def draw_inputs(band_limit, seed=0):
    """Unlensed T and E, and a potential."""
    model, streams = lenscov.theory("cmb_s4"), harmonics.random_streams(seed, 0)
    spectra = {name: resized(values, band_limit) for name, values in model.unlensed.items()}
    potential = harmonics.draw_field(resized(model.potential, band_limit), streams["lenses"])
    return harmonics.draw_unlensed(spectra, streams["cmb"]), potential


def _deflection(potential):
    ell = np.arange(healpy.Alm.getlmax(len(potential)) + 1)
    return healpy.almxfl(potential.astype(complex), np.sqrt(ell * (ell + 1.0)))


def ours(fields, potential, lmax):
    return remapping.lens_harmonics(fields, potential, lmax, threads=threads_per_rank())


def lenspyx_harmonics(fields, potential, lmax, accuracy=remapping.ACCURACY, alias_margin=None):
    """`lensgclm`, on a grid that is exact to the same degree as ours."""
    from lenspyx.remapping import deflection, utils_geom

    band_limit = healpy.Alm.getlmax(len(potential))
    degree = remapping.grid_degree(band_limit, lmax, alias_margin)
    geometry = utils_geom.Geom.get_thingauss_geometry(degree // 2, 2)
    options = {"numthreads": threads_per_rank(), "epsilon": accuracy, "cacher": _memory_cacher()}
    # Explicit zero curls are faster than none, for lenspyx as for us.
    gradient, curl = remapping.without_curl(_deflection(potential))
    lens = deflection(geometry, gradient, band_limit, dclm=curl, **options)
    temperature = lens.lensgclm(fields["t"], band_limit, 0, lmax, lmax)
    e_mode, b_mode = lens.lensgclm(remapping.without_curl(fields["e"]), band_limit, 2, lmax, lmax)
    return {"t": temperature, "e": e_mode, "b": b_mode}


def _memory_cacher():
    from lenspyx.cachers import cacher_mem

    return cacher_mem(safe=False)  # so that it finds the deflected angles once


def lenspyx_map(fields, potential, lmax):
    """To a HEALPix map, and back with healpy."""
    import lenspyx

    band_limit = healpy.Alm.getlmax(len(potential))
    geometry = ("healpix", {"nside": 2 ** int(np.ceil(np.log2(band_limit / 2)))})
    options = {"geometry": geometry, "epsilon": remapping.ACCURACY, "nthreads": threads_per_rank()}
    maps = lenspyx.alm2lenmap([fields["t"], fields["e"]], _deflection(potential), **options)
    return healpy.map2alm(maps, lmax=lmax)


def _timed(method, band_limit, lmax):
    fields, potential = draw_inputs(band_limit)
    repeats = 1 if method is lenspyx_map else 5  # the close race needs less noise
    return min(once(lambda: method(fields, potential, lmax)) for _ in range(repeats))


def _whole_sky(lmax):
    start = perf_counter()
    sky = lenscov.simulate(white_noise(lmax), seed=0)
    return perf_counter() - start, sky.remapping.band_limit


def skies():
    for sizes in ((1500, 1000), (4000, 3000)):
        seconds, memory = isolated(_timed, ours, *sizes)
        for name, method in (("lenspyx and healpy", lenspyx_map), ("lensgclm", lenspyx_harmonics)):
            peer, peer_memory = isolated(_timed, method, *sizes)
            note = f"{memory:.1f} GB against {peer_memory:.1f} GB"
            row(f"Lensed sky, band limit {sizes[0]}", seconds, peer, name, note)
    for lmax in (3000, 5000):
        (seconds, band_limit), memory = isolated(_whole_sky, lmax)
        note = f"{memory:.1f} GB; {memory_needed(band_limit, lmax) / 1e9:.1f} GB asked for"
        row(f"Whole sky to l = {lmax}, band limit {band_limit}", seconds, note=note)
