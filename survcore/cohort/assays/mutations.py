"""A mutation list names only carriers. Who is wild type follows from who was sequenced, and for which genes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from survcore.cohort.clinical.id_matching import Match, Matcher, count_lookalikes
from survcore.errors import InputError
from survcore.readers import Block, Matrix, limits
from survcore.readers.cells import fold
from survcore.readers.matrix import block
from survcore.readers.sequencing_panels import read_panels, read_profiled
from survcore.study.wording import examples

_EVERY_GENE = ("WES", "WXS", "WGS", "WXS/WGS")


def with_sequenced_samples(listed: Matrix, matcher: Matcher) -> tuple[Matrix, Match]:
    """The matrix of the samples that were sequenced, in which a gene outside a sample's panel is missing."""
    matcher.refuse_few(listed.samples)
    named, plain = _sequenced(listed, matcher)
    match = matcher.match(list(named), list(plain))
    if not match.columns:
        raise InputError(
            f"{matcher.key}.profiled names none of the samples. It has {examples(named)}; "
            f"the samples have {examples(matcher.known)}."
        )
    position = {name: at for at, name in enumerate(listed.samples)}
    rows = np.array([position.get(name, -1) for name in named] + [-1] * len(plain))
    _refuse_near_misses(listed, matcher, match, rows)
    genes, panel_of_sample = _panels([*named.values(), *plain.values()], matcher)
    notes = listed.notes
    unsequenced = len(position.keys() - named.keys())
    if unsequenced:
        notes.append(
            f"{matcher.file}: {unsequenced:,} sample(s) have variants but are not in `profiled`, so are left out."
        )
    empty = sum((rows[found] < 0).all() for found in match.columns.values())
    notes.append(f"{matcher.file}: {empty:,} sequenced sample(s) have no row, and so no mutation.")
    if matcher.assay.panels is None:
        notes.append(f"{matcher.file}: each gene is taken as sequenced in every sample. If it was not, set `panels`.")

    folded = [panel and set(map(fold, panel)) for panel in genes]

    def covered(names: list[str]) -> np.ndarray:
        """Samples × genes."""
        by_panel = np.array([[panel is None or fold(name) in panel for name in names] for panel in folded])
        return by_panel[panel_of_sample]

    def blocks() -> Iterator[Block]:
        unmutated = {fold(name): name for panel in genes for name in sorted(panel or ())}
        outside = 0
        step = limits.per_block(len(rows))
        for whole in listed.blocks():
            for name in whole.features:
                unmutated.pop(fold(name), None)
            for first in range(0, len(whole.features), step):
                names = whole.features[first : first + step]
                values = np.where(rows[:, None] >= 0, whole.values[rows, first : first + step], 0)
                sequenced = covered(names)
                outside += int(values[~sequenced].sum())
                yield block(names, np.where(sequenced, values, np.nan))
        rest = sorted(unmutated.values())
        for first in range(0, len(rest), step):
            names = rest[first : first + step]
            yield block(names, np.where(covered(names), 0.0, np.nan))
        if outside:
            notes.append(
                f"{matcher.file}: {outside:,} mutated gene(s) lie outside their sample's panel, so are missing."
            )

    return replace(listed, samples=[*named, *plain], blocks=blocks), match


def _sequenced(listed: Matrix, matcher: Matcher) -> tuple[dict[str, str], dict[str, str]]:
    """The panel of each sequenced sample: of those under the assay's names, and of those known only by their IDs."""
    profiled = matcher.assay.profiled
    if profiled == "all":
        entries = dict.fromkeys([*listed.samples, *matcher.known], "")
    elif profiled is not None:
        entries = read_profiled(profiled)
    elif listed.sequenced:
        entries = dict.fromkeys([*listed.sequenced, *listed.samples], "")
    else:
        raise InputError(
            f"{matcher.file} lists mutations, but not who was sequenced: a sample without a row may be wild type or "
            f"untested. Set `profiled` in {matcher.key} to all, if every sample was sequenced, or to a file of IDs."
        )
    in_list = set(listed.samples)
    by_id = defaultdict(list)
    for name, sample in zip(listed.samples, matcher.ids_of(listed.samples), strict=True):
        by_id[sample].append(name)
    others = [entry for entry in entries if entry not in in_list]
    named = {entry: panel for entry, panel in entries.items() if entry in in_list}
    plain = {}
    for entry, translated in zip(others, matcher.ids_of(others), strict=True):
        is_id = entry in matcher.known and (translated not in matcher.known or profiled == "all")
        sample = entry if is_id else translated
        # The list may know the sample by a longer name than `profiled` does.
        longer = [name for name in by_id[sample] if is_id or name not in entries] if sample in matcher.known else []
        if longer:
            named |= {name: named.get(name, entries[entry]) for name in longer}
        elif is_id:
            plain[entry] = entries[entry]
        else:
            named[entry] = entries[entry]
    return named, plain


def _refuse_near_misses(listed: Matrix, matcher: Matcher, match: Match, rows: np.ndarray) -> None:
    """A carrier whose name is spelled otherwise in the list would pass for wild type."""
    ids = matcher.ids_of(listed.samples)
    strays = [sample or name for name, sample in zip(listed.samples, ids, strict=True) if sample not in matcher.known]
    without_rows = [sample for sample, found in match.columns.items() if (rows[found] < 0).all()]
    count = count_lookalikes(strays, without_rows)
    if count:
        alike = (name for name in strays if count_lookalikes([name], without_rows))
        raise InputError(
            f"{matcher.file}: {count:,} name(s), such as {next(alike)!r}, differ from a sample's ID only in case, "
            f"punctuation or leading zeros. That sample would count as wild type. Correct the name, or set id_map in "
            f"{matcher.key}."
        )


def _panels(used: list[str], matcher: Matcher) -> tuple[list[set[str] | None], np.ndarray]:
    """The genes of each panel in use, or None for every gene; and each sample's place among them."""
    defined = read_panels(matcher.assay.panels) if matcher.assay.panels else {}
    names, panel_of_sample = np.unique(used, return_inverse=True)
    if "" in names and len(defined) > 1:
        raise InputError(
            f"{matcher.key}.panels has {len(defined)} panels, so `profiled` must be a table that gives each sample's."
        )
    defined[""] = next(iter(defined.values())) if defined else set()
    unknown = [name for name in names.tolist() if name not in defined and name.upper() not in _EVERY_GENE]
    if unknown:
        raise InputError(
            f"{matcher.key}: `profiled` names the panel(s) {examples(unknown)}, whose genes are not known. "
            "Give their files under `panels`."
        )
    return [defined.get(name) or None for name in names.tolist()], panel_of_sample
