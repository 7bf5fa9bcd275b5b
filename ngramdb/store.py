"""`NgramStore`, the library's front door. Its imports are lazy, so a look-up loads no NumPy or Arrow."""

import datetime
import logging
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, Self, Unpack, overload

from ngramdb.base.errors import InputError, SettingsError
from ngramdb.base.numbers import Count, check_order
from ngramdb.base.resources import DEFAULT_MEMORY, Progress, Resources, no_progress
from ngramdb.base.results import (
    Added,
    Collocate,
    Continuation,
    InContext,
    Info,
    Keyword,
    Occurrences,
    Ranked,
    Removed,
    SourceInfo,
    Suggestion,
)
from ngramdb.base.settings import (
    PLAIN_READING,
    Association,
    CountFormat,
    ErrorHandler,
    IfChanged,
    Name,
    Permission,
    ReadKeywords,
    ReadOptions,
    Settings,
    SettingsKeywords,
    Side,
    as_names,
)
from ngramdb.db import user_sql
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.files.formats import count_format_for
from ngramdb.lm.options import Pruning, Recipe, Smoothings
from ngramdb.operations import edit
from ngramdb.queries import summary
from ngramdb.queries.next_words import continuations, suggest
from ngramdb.text.overrides import SettingsOverrides
from ngramdb.text.query_parser import Ngram
lazy from ngramdb.kaldi import InputStream
lazy from ngramdb.lm.model import LanguageModel
lazy from ngramdb.operations.count import count_files, count_sentences
lazy from ngramdb.operations.count_on_cluster import count_on_cluster
lazy from ngramdb.operations.erase import erase
lazy from ngramdb.operations.export import export
lazy from ngramdb.operations.imports import import_files
lazy from ngramdb.operations.merge import merge_stores, subtract_stores
lazy from ngramdb.operations.model import estimate_model
lazy from ngramdb.operations.uncount import uncount_inputs, uncount_kept
lazy from ngramdb.queries.get_many import get_many
lazy from ngramdb.queries.iterate import iterate, tree_lines
lazy from ngramdb.queries.list_sources import list_sources
lazy from ngramdb.queries.ranking import collocates, compare, find, top
lazy from ngramdb.queries.where import Grouping, where, where_lines
lazy from ngramdb.sources.plan import RunOptions
lazy from ngramdb.text.inputs.input import Input
lazy from ngramdb.text.reader import TextReader
lazy from ngramdb.text.sentences import Sentence

log = logging.getLogger(__name__)


class NgramStore:
    """N-gram counts in one SQLite file, or in a folder of `parts`. Each method is one transaction.

    The first write creates the store and fixes its settings. Later, settings need not be given, and one that
    contradicts the store is an error. Threads and processes may share the object.
    """

    marks_binary: ClassVar[bool] = False
    takes_whole_stream: ClassVar[bool] = True

    def __init__(
        self,
        path: Name = "ngrams.db",
        *,
        create: bool = True,
        parts: int | None = None,
        memory: int = DEFAULT_MEMORY,
        threads: int | None = None,
        progress: Progress = no_progress,
        **settings: Unpack[SettingsKeywords],
    ) -> None:
        self._store = Store(path, Resources(memory, threads, progress), SettingsOverrides(settings), create, parts)
        weakref.finalize(self, self._store.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the file. Using the store opens it again."""
        self._store.close()

    @property
    def settings(self) -> Settings:
        return self._store.settings

    @property
    def files(self) -> list[Path]:
        """The store's file or files, and those that stand beside them during a write."""
        return self._store.files

    @property
    def reader(self) -> TextReader:
        """Splits text as this store does."""
        return TextReader(self.settings)

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Makes the block's changes one commit, which is much faster for many small edits. An error undoes them all.

        The transaction belongs to this object, in this thread or task. Others see the store as it was before.
        """
        self._store.require_one_file(edit.SMALL_EDITS)
        with self._store.one_commit():
            yield self

    # Adding

    def count_files(
        self,
        inputs: Name | Iterable[Name],
        *,
        again: bool = False,
        if_changed: IfChanged = "refuse",
        label: str | None = None,
        date: str | datetime.date | None = None,
        exclude: str | Iterable[str] = (),
        dry_run: bool = False,
        keep_going: bool = False,
        min_count: Count | Sequence[Count] | None = None,
        cluster: Any = None,
        **reading: Unpack[ReadKeywords],
    ) -> Added:
        """Counts files, folders, stdin and Kaldi tables. What the store already has is skipped, unless `again`.

        A file that has changed since it was counted is refused, unless `if_changed` says to add, replace or skip it.
        `cluster` is a Dask `Client` or a scheduler's address. The other keywords are `encoding`, `errors`, `weights`,
        `field`, `symbols`, `as_is` and `allow_commands`.
        """
        options = RunOptions(
            ReadOptions.of(reading),
            label=label,
            date=date,
            again=again,
            if_changed=if_changed,
            exclude=_as_list(exclude),
            dry_run=dry_run,
            keep_going=keep_going,
        )
        if cluster is None:
            return count_files(self._store, as_names(inputs), options, min_count)
        return count_on_cluster(self._store, cluster, as_names(inputs), options, min_count)

    def count_sentences(
        self,
        sentences: Iterable[Sentence],
        weights: Iterable[Count] | None = None,
        *,
        label: str | None = None,
        date: str | datetime.date | None = None,
    ) -> Added:
        """Each sentence is a string, a list of words, or a list of vocabulary ids."""
        return count_sentences(self._store, sentences, weights, RunOptions(label=label, date=date))

    def import_files(
        self,
        inputs: Name | Iterable[Name],
        *,
        columns: str | None = None,
        cut: bool = False,
        limit_vocab: bool = False,
        intersect: bool = False,
        again: bool = False,
        if_changed: IfChanged = "refuse",
        exclude: str | Iterable[str] = (),
        dry_run: bool = False,
        keep_going: bool = False,
        encoding: str = "utf-8",
        errors: ErrorHandler = "strict",
        allow_commands: Permission = False,
    ) -> Added:
        """Adds count files, or tables with these `columns`. N-grams over the order are an error, unless `cut`."""
        reading = ReadOptions(
            encoding, allow_commands=allow_commands, errors=errors, columns=columns, is_of_counts=True
        )
        options = RunOptions(
            reading,
            again=again,
            if_changed=if_changed,
            exclude=_as_list(exclude),
            dry_run=dry_run,
            keep_going=keep_going,
        )
        return import_files(
            self._store, as_names(inputs), options, cut=cut, limit_vocab=limit_vocab, intersect=intersect
        )

    @overload
    def merge(self, stores: Name | Iterable[Name], *, again: bool = False) -> Added: ...
    @overload
    def merge(self, stores: Name | Iterable[Name], *, subtract: Literal[True], force: bool = False) -> Removed: ...
    def merge(
        self, stores: Name | Iterable[Name], *, again: bool = False, subtract: bool = False, force: bool = False
    ) -> Added | Removed:
        """Adds other stores that have the same settings, or subtracts them. A new store takes theirs."""
        if again if subtract else force:
            raise SettingsError("force goes with subtract, and again does not")
        if subtract:
            return subtract_stores(self._store, as_names(stores), force=force)
        return merge_stores(self._store, as_names(stores), again=again)

    # Sources

    def sources(self) -> list[SourceInfo]:
        """The files and streams whose counts the store holds."""
        return list_sources(self._store)

    def uncount(
        self,
        inputs: Name | Iterable[Name] | None = None,
        *,
        label: str | None = None,
        before: str | datetime.date | None = None,
        exclude: str | Iterable[str] = (),
        force: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> Removed:
        """Takes text out: that of the inputs or, if the store keeps its text, that with a label or before a date.

        The other keywords are the reading options of `count_files`.
        """
        has_filter = label is not None or before is not None
        if (inputs is not None) == has_filter:
            raise InputError("name either the inputs to take out, or a label or date")
        how_to_read, patterns = ReadOptions.of(reading), _as_list(exclude)
        if inputs is None:
            if patterns or replace(how_to_read, allow_commands=False) != PLAIN_READING:
                raise SettingsError("--exclude and the options for reading go with inputs, not with a label or date")
            return uncount_kept(self._store, label, before, force=force)
        return uncount_inputs(self._store, as_names(inputs), how_to_read, patterns, force=force)

    def erase(self, words: str | Iterable[str]) -> int:
        """Makes the words the unknown word, and leaves no trace of them. Returns how many n-grams had one."""
        return erase(self._store, _as_list(words))

    def drop_text(self) -> None:
        """Removes the kept text, and keeps none from now on. The counts stay."""
        edit.drop_text(self._store)

    def where(self, phrase: Ngram, by: Grouping = "source") -> list[Occurrences]:
        """How often a phrase of any length stands in the kept text: in each source, label or month."""
        return where(self._store, phrase, by)

    def where_lines(self, phrase: Ngram, by: Grouping = "source") -> Iterator[InContext]:
        """Lazily, each of its occurrences with the words around it."""
        return where_lines(self._store, phrase, by)

    # Looking up

    def get(self, ngram: Ngram, *, prefix: Ngram = ()) -> Count:
        """The count of the prefix's words followed by the n-gram's; 0 where absent."""
        return self._store.look_up(Snapshot.count_of, ngram, prefix)[1]

    def __getitem__(self, ngram: Ngram) -> Count:
        return self._store.look_up(Snapshot.count_of, ngram)[1]

    def __contains__(self, ngram: Ngram) -> bool:
        return self._store.look_up(Snapshot.count_of, ngram)[0]

    def get_many(self, ngrams: Iterable[Sentence]) -> list[Count]:
        return get_many(self._store, ngrams)

    def word_id(self, word: str, *, add: bool = False) -> int | None:
        """The word's vocabulary id. An unknown word has none, or with `add` gets one."""
        self._store.require_one_file("word_id")
        if add:
            return edit.add_word(self._store, word)
        return self._store.look_up(lambda snapshot: snapshot.word_id(*snapshot.words_in([word])))

    def word(self, word_id: int) -> str:
        self._store.require_one_file("word")
        return self._store.look_up(Snapshot.word_of, operator.index(word_id))

    def ngrams(
        self, order: int | None = None, prefix: Ngram = (), *, key: Callable[[str], Any] | None = None
    ) -> Iterator[tuple[tuple[str, ...], Count]]:
        """Lazy `(words, count)` pairs that start with the prefix, sorted by each word's bytes or `key`."""
        return iterate(self._store, prefix, order, key, only_order=order is not None)

    def __iter__(self) -> Iterator[tuple[tuple[str, ...], Count]]:
        return self.ngrams()

    def dump(self, prefix: Ngram = (), order: int | None = None) -> Iterator[str]:
        """The lines of the trie as an indented tree, down to an order."""
        return tree_lines(self._store, prefix, order)

    def next(self, context: Ngram, n: int = 10) -> list[Continuation]:
        """The most frequent words after the context, with their shares of its count."""
        return self._store.look_up(continuations, context, n)

    def suggest(self, text: str, n: int = 3) -> list[Suggestion]:
        """The likeliest completions of the text's last word or, after a space, the likeliest next words."""
        return self._store.look_up(suggest, text, n)

    def top(
        self,
        n: int = 10,
        *,
        order: int | None = None,
        by: Literal["count", "pmi", "llr"] = "count",
        min_count: Count = 0,
        stop_words: Name | Iterable[str] | None = None,
        marks: bool = True,
        containing: str | None = None,
        encoding: str = "utf-8",
    ) -> list[Ranked]:
        """The most frequent n-grams of an order, scored by their share; or the best bigram collocations."""
        return top(self._store, n, order, by, min_count, stop_words, marks, containing, ReadOptions(encoding))

    def find(self, pattern: str, n: int = 10, *, min_count: Count = 0) -> list[Ranked]:
        """The most frequent n-grams that match. `*` is any word, and `un*` one that starts so."""
        return find(self._store, pattern, n, min_count)

    def collocates(
        self,
        word: str,
        n: int = 10,
        *,
        window: int | None = None,
        side: Side = "both",
        by: Association = "llr",
        min_count: Count = 0,
    ) -> list[Collocate]:
        """The words that go with this one, within so many places of it. By default, as many as the order allows."""
        return collocates(self._store, word, n, window, side, by, min_count)

    def compare(self, other: Name, n: int = 10, *, order: int = 1, min_count: Count = 0) -> list[Keyword]:
        """The n-grams that are most typical of this store, and then those of the other."""
        return compare(self._store, other, n, order, min_count)

    def vocab(self) -> user_sql.QueryResult:
        """Rows of `(word, count, id)`, sorted by word."""
        return user_sql.vocabulary(self._store)

    def sql(
        self,
        query: str,
        parameters: user_sql.Parameters = (),
        *,
        write: bool = False,
        attach: Mapping[str, Name] | None = None,
        each_part: bool = False,
    ) -> user_sql.QueryResult:
        """Runs one statement, which may change the store only with `write`. A reading one may `attach` other files."""
        if write and each_part:
            raise SettingsError("--each-part is for a query that reads")
        if write:
            return user_sql.write(self._store, query, parameters, attach or {})
        return user_sql.read(self._store, query, parameters, attach or {}, each_part=each_part)

    def info(self, events: int | None = None) -> Info:
        """Settings, statistics, totals and the history, or its last `events`."""
        return summary.info(self._store, events and int(events))

    def zipf(self) -> list[tuple[int, Count]]:
        """`(rank, count)` of the unigrams at ranks 1, 2, 4, 8, ..."""
        return summary.zipf(self._store)

    def check(self, *, repair: bool = False) -> list[str]:
        """The store's problems. `repair` first deletes the nodes that spell no n-gram, and recomputes the totals."""
        if repair:
            log.info("removed %s unreachable nodes", f"{edit.repair(self._store):,}")
        return summary.problems(self._store)

    # Editing

    def add(self, ngram: Ngram, count: Count = 1, *, prefix: Ngram = ()) -> Count:
        """Adds to one n-gram, and returns its new count. Missing prefixes are created with count 0."""
        return edit.put(self._store, ngram, prefix, count, on_top=True)

    def set(self, ngram: Ngram, count: Count, *, prefix: Ngram = ()) -> None:
        edit.put(self._store, ngram, prefix, count, on_top=False)

    def set_all(self, count: Count) -> None:
        edit.set_all(self._store, count)

    def remove(self, ngram: Ngram, *, prefix: Ngram = ()) -> Count:
        """Removes the n-gram and everything under it, and returns its count."""
        return edit.remove(self._store, ngram, prefix)

    def clear(self) -> None:
        """Removes every n-gram, and forgets which files were added. The settings stay."""
        edit.clear(self._store)

    def sum(self, order: int | None = None, *, force: bool = False) -> Count:
        """Gives each n-gram shorter than `order` the sum of its children, and returns the sum of the unigrams."""
        return edit.sum_counts(self._store, order, force=force)

    def prune(self, min_count: Count | Sequence[Count], *, force: bool = False, dry_run: bool = False) -> int:
        """Removes the n-grams below one threshold, or one for each order, and returns how many went."""
        return edit.prune(self._store, min_count, force=force, dry_run=dry_run)

    # Writing out

    def export(
        self,
        output: Name | BinaryIO = "-",
        *,
        format: CountFormat | None = None,
        binary: bool = False,
        only_order: int | None = None,
        min_count: Count = 0,
        allow_commands: Permission = False,
    ) -> None:
        """Writes a sorted count file or table, from one snapshot. By default, the output's name says which."""
        export(
            self._store,
            output,
            count_format=count_format_for(output, format, binary=binary),
            only_order=only_order,
            min_count=min_count,
            allow_commands=allow_commands,
        )

    def lm(
        self,
        smoothing: Smoothings = "modified-kn",
        *,
        order: int | None = None,
        vocab: Name | Iterable[str] | None = None,
        encoding: str = "utf-8",
        predict_unk: bool = True,
        prune: float | None = None,
        max_ngrams: int | None = None,
        like_srilm: bool = False,
        force: bool = False,
        allow_commands: Permission = False,
    ) -> LanguageModel:
        """Estimates a back-off model, by one smoothing or one for each order. The store does not change."""
        order = self.settings.order if order is None else check_order(order, self.settings.order)
        recipe = Recipe.of(smoothing, order, predict_unk, like_srilm, force, Pruning.of(prune, max_ngrams))
        return estimate_model(self._store, recipe, vocab, ReadOptions(encoding, allow_commands=allow_commands))

    # As a Kaldi object

    def read(self, stream: InputStream, binary: bool = False) -> None:
        """Adds the rest of the stream, whose first line tells its format."""
        options = RunOptions(ReadOptions(stream.encoding, is_of_counts=True))
        import_files(self._store, [Input(stream.name, stream.chunks)], options)

    def write(self, stream: BinaryIO, binary: bool) -> None:
        self.export(stream, binary=binary)


def _as_list(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
