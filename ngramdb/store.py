"""`NgramStore`, the library's front door. Methods import their machinery, so a look-up loads no NumPy or Arrow."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Literal, Self, Unpack

from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.results import Added, Continuation, Info, Ranked
from ngramdb.base.settings import (
    DEFAULT_MEMORY,
    MAX_ORDER,
    Budget,
    Count,
    Name,
    Progress,
    Reading,
    ReadingOptions,
    Settings,
    SettingsOptions,
    as_names,
    check_order,
    check_threshold,
    no_progress,
)
from ngramdb.db import adhoc, ledger, lookup, paths
from ngramdb.db.connection import Connection
from ngramdb.db.database import Database
from ngramdb.lm.options import Method, Smoothing
from ngramdb.operations import edit, summary
from ngramdb.operations.job import Job
from ngramdb.operations.queries import Ngram, QueryParser
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import apply_options, given_options, read_vocab

if TYPE_CHECKING:
    from ngramdb.kaldi import InputStream
    from ngramdb.lm.model import LanguageModel
    from ngramdb.text.inputs import Source
    from ngramdb.text.reader import TextReader
    from ngramdb.text.sentences import Sentence

_DEFAULTS = Settings()


class NgramStore:
    """N-gram counts in one SQLite file. Each method is one transaction. Threads and processes may share the object.

    The first write creates the file and fixes its settings. Later, settings need not be given, and one that
    contradicts the store is an error.
    """

    marks_binary: ClassVar[bool] = False
    takes_whole_stream: ClassVar[bool] = True

    def __init__(
        self,
        path: Name = "ngrams.db",
        *,
        create: bool = True,
        memory: int = DEFAULT_MEMORY,
        progress: Progress = no_progress,
        **settings: Unpack[SettingsOptions],
    ) -> None:
        self._database = Database(path, Budget(memory))
        self._may_create = create
        self._progress = progress
        self._options = given_options(settings)
        self._known_parser: QueryParser | None = None
        weakref.finalize(self, self._database.close)

    def __getstate__(self) -> dict[str, object]:
        """The progress callback stays behind."""
        return self.__dict__ | {"_progress": no_progress, "_known_parser": None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the file. Using the store opens it again."""
        self._database.close()

    @property
    def settings(self) -> Settings:
        return self._database.look_up(self._parser).settings

    @property
    def files(self) -> list[Path]:
        """The store's file, and those that stand beside it while it is written."""
        return paths.store_files(self._database.path)

    @property
    def reader(self) -> TextReader:
        """Splits text as this store does."""
        from ngramdb.text.reader import TextReader

        return TextReader(self.settings)

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Makes the block's changes one commit, which is much faster for many small edits. An error undoes them all.

        The transaction belongs to this object, in this thread or task. Others see the store as it was before.
        """
        with self._database.writing(create=self._may_create, is_lent=True) as connection:
            yield self
            self._fix_settings(connection, self.settings)

    # Adding

    def count_files(
        self, inputs: Name | Iterable[Name], *, again: bool = False, **reading: Unpack[ReadingOptions]
    ) -> Added:
        """Counts files, folders, stdin and Kaldi tables. What an earlier run counted is skipped, unless `again`."""
        from ngramdb.files.names import is_specifier
        from ngramdb.operations.count import count_files

        names, layout = as_names(inputs), Reading(**reading)
        with self._job(creating=Settings(verbatim=any(map(is_specifier, names))), encoding=layout.encoding) as job:
            return count_files(job, names, layout, again=again)

    def count_sentences(self, sentences: Iterable[Sentence], weights: Iterable[Count] | None = None) -> Added:
        """Each sentence is a string, a list of words, or a list of vocabulary ids."""
        from ngramdb.operations.count import count_sentences

        # The caller's iterator may itself use the store, as in asking for word ids.
        with self.transaction(), self._job(creating=Settings()) as job:
            return count_sentences(job, sentences, weights)

    def import_files(
        self,
        inputs: Name | Iterable[Name],
        *,
        cut: bool = False,
        limit_vocab: bool = False,
        intersect: bool = False,
        again: bool = False,
        encoding: str = "utf-8",
        allow_commands: bool = False,
    ) -> Added:
        """Adds text or binary count files. N-grams longer than the order are an error, unless `cut`."""
        from ngramdb.text.inputs import find_sources

        sources = find_sources(as_names(inputs), Reading(encoding, allow_commands=allow_commands), self.files)
        return self._import(sources, encoding, cut=cut, limit_vocab=limit_vocab, intersect=intersect, again=again)

    def merge(self, stores: Name | Iterable[Name], *, again: bool = False) -> Added:
        """Adds other stores that have the same settings. A new store takes theirs."""
        from ngramdb.operations.merge import merge_stores

        paths = as_names(stores)
        if not paths:
            raise InputError("name at least one store to merge")
        with NgramStore(paths[0]) as first:
            settings = first.settings
        with self._job(creating=settings) as job:
            return merge_stores(job, paths, again=again)

    # Looking up

    def get(self, ngram: Ngram, *, prefix: Ngram = ()) -> Count:
        """The count of the prefix's words followed by the n-gram's; 0 where absent."""
        return self._database.look_up(self._find, ngram, prefix)[1]

    def __getitem__(self, ngram: Ngram) -> Count:
        return self._database.look_up(self._find, ngram, ())[1]

    def __contains__(self, ngram: Ngram) -> bool:
        return self._database.look_up(self._find, ngram, ())[0]

    def get_many(self, ngrams: Iterable[Sentence]) -> list[Count]:
        from ngramdb.operations.get_many import get_many

        if isinstance(ngrams, str):
            raise InputError("get_many takes a list of n-grams, not one string")
        with self._database.reading() as connection:
            return get_many(connection, self._parser(connection), ngrams)

    def word_id(self, word: str, *, add: bool = False) -> int | None:
        """The word's vocabulary id. An unknown word has none, or with `add` gets one."""
        if not add:
            return self._database.look_up(lambda store: lookup.word_id(store, *self._words(store, [word])))
        with self._job(creating=Settings(), is_brief=True) as job:
            return edit.add_word(job, *self._words(job.connection, [word]))

    def word(self, word_id: int) -> str:
        return self._database.look_up(lookup.word_of, operator.index(word_id))

    def ngrams(self, order: int | None = None, prefix: Ngram = ()) -> Iterator[tuple[tuple[str, ...], Count]]:
        """Lazy, sorted `(words, count)` pairs that start with the prefix, of one order or of all."""
        from ngramdb.operations.export import iterate

        words = self._database.look_up(self._words, prefix)
        return iterate(self._database, words, self._order(order), only_order=order is not None)

    def __iter__(self) -> Iterator[tuple[tuple[str, ...], Count]]:
        return self.ngrams()

    def dump(self, prefix: Ngram = (), order: int | None = None) -> Iterator[str]:
        """The lines of the trie as an indented tree, down to an order."""
        from ngramdb.operations.export import iterate, tree_lines

        words, depth = self._database.look_up(self._words, prefix), self._order(order)
        return tree_lines(iterate(self._database, words, depth, only_order=False), self.settings.order)

    def next(self, context: Ngram, n: int = 10) -> list[Continuation]:
        """The most frequent words after the context, with their shares of its count."""
        return self._database.look_up(self._continuations, context, _positive(n))

    def top(
        self,
        n: int = 10,
        *,
        order: int | None = None,
        by: Literal["count", "pmi", "llr"] = "count",
        min_count: Count = 0,
    ) -> list[Ranked]:
        """The most frequent n-grams of an order, scored by their share; or the best bigram collocations."""
        from ngramdb.db import ranking

        if by not in ("count", "pmi", "llr"):
            raise SettingsError(f"n-grams are ranked by count, pmi or llr, not {quoted(by)}")
        if by != "count" and (order not in (None, 2) or self.settings.order < 2):
            raise SettingsError(f"{by} ranks bigrams, so it needs order 2")
        order, n, min_count = self._order(order), _positive(n), check_threshold(min_count)
        with self._database.snapshot() as snapshot:
            if by == "count":
                return ranking.most_frequent(snapshot, order, n, min_count)
            return ranking.collocations(snapshot, by, n, min_count)

    def vocab(self) -> adhoc.QueryResult:
        """Rows of `(word, count, id)`, sorted by word."""
        return self.sql(lookup.VOCABULARY)

    def sql(
        self,
        query: str,
        parameters: adhoc.Parameters = (),
        *,
        write: bool = False,
        attach: Mapping[str, Name] | None = None,
    ) -> adhoc.QueryResult:
        """Runs one statement, which may change the store only with `write`. A reading one may `attach` other files."""
        if write and attach:
            raise SettingsError("files can be attached only to a query that reads")
        if write:
            return adhoc.write(self._database, query, parameters)
        return adhoc.read(self._database, query, parameters, attach or {})

    def info(self, events: int | None = None) -> Info:
        """Settings, statistics, totals and the history, or its last `events`."""
        return summary.info(self._database, self.settings, events and int(events))

    def zipf(self) -> list[tuple[int, Count]]:
        """`(rank, count)` of the unigrams at ranks 1, 2, 4, 8, ..."""
        return summary.zipf(self._database)

    def check(self, *, repair: bool = False) -> list[str]:
        """The store's problems. `repair` first deletes the nodes that spell no n-gram, and redoes the totals."""
        return summary.check(self._database, repair=repair)

    # Editing

    def add(self, ngram: Ngram, count: Count = 1, *, prefix: Ngram = ()) -> Count:
        """Adds to one n-gram, and returns its new count. Missing prefixes are created with count 0."""
        with self._job(creating=Settings(), is_brief=True) as job:
            return edit.add(job, self._words(job.connection, ngram, prefix), count)

    def set(self, ngram: Ngram, count: Count, *, prefix: Ngram = ()) -> None:
        with self._job(creating=Settings(), is_brief=True) as job:
            edit.set_one(job, self._words(job.connection, ngram, prefix), count)

    def set_all(self, count: Count) -> None:
        with self._job() as job:
            edit.set_all(job, count)

    def remove(self, ngram: Ngram, *, prefix: Ngram = ()) -> Count:
        """Removes the n-gram and everything under it, and returns its count."""
        with self._job() as job:
            return edit.remove(job, self._words(job.connection, ngram, prefix))

    def clear(self) -> None:
        """Removes every n-gram, and forgets which files were added. The settings stay."""
        with self._job(needs_sound_trie=False) as job:
            edit.clear(job)

    def sum(self, order: int | None = None, *, force: bool = False) -> Count:
        """Gives each n-gram shorter than `order` the sum of its children, and returns the sum of the unigrams."""
        with self._job() as job:
            return edit.sum_counts(job, order, force=force)

    def prune(self, min_count: Count | Sequence[Count], *, force: bool = False, dry_run: bool = False) -> int:
        """Removes the n-grams below one threshold, or one for each order, and returns how many went."""
        if dry_run:
            self._database.refresh_totals()
            with self._database.reading() as connection:
                job = Job(self._database, connection, self.settings, False, self._progress)
                return edit.prune(job, min_count, force=force, dry_run=True)
        with self._job() as job:
            return edit.prune(job, min_count, force=force, dry_run=False)

    # Writing out

    def export(
        self,
        output: Name | BinaryIO = "-",
        *,
        binary: bool = False,
        only_order: int | None = None,
        min_count: Count = 0,
        allow_commands: bool = False,
    ) -> None:
        """Writes a sorted count file, from one snapshot."""
        from ngramdb.files.opening import output_stream
        from ngramdb.operations.export import export

        only_order, min_count = None if only_order is None else self._order(only_order), check_threshold(min_count)
        with output_stream(output, allow_commands=allow_commands, inputs=self.files) as stream:
            export(
                self._database,
                stream,
                binary=binary,
                only_order=only_order,
                min_count=min_count,
                progress=self._progress,
            )

    def lm(
        self,
        smoothing: Method | Smoothing | Sequence[Smoothing] = "modified-kn",
        *,
        order: int | None = None,
        vocab: Name | Iterable[str] | None = None,
        encoding: str = "utf-8",
        predict_unk: bool = True,
        like_srilm: bool = False,
        force: bool = False,
    ) -> LanguageModel:
        """Estimates a back-off model, by one smoothing or one for each order. The store does not change."""
        from ngramdb.lm.estimate import Recipe
        from ngramdb.operations.model import estimate_model

        order = self._order(order)
        smoothing = Smoothing(smoothing) if isinstance(smoothing, str) else smoothing
        smoothings = [smoothing] * order if isinstance(smoothing, Smoothing) else smoothing
        if len(smoothings) != order:
            raise SettingsError(f"give one smoothing, or one for each of the {order} orders, not {len(smoothings)}")
        words = None if vocab is None else read_vocab(vocab, Tokenizer(self.settings), encoding)
        return estimate_model(self._database, Recipe(smoothings, predict_unk, like_srilm, force), words)

    def read(self, stream: InputStream, binary: bool = False) -> None:
        """As a Kaldi object: adds the rest of the stream, whose first line tells its format."""
        from ngramdb.text.inputs import Source

        self._import([Source(stream.name, stream.chunks)], stream.encoding)

    def write(self, stream: BinaryIO, binary: bool) -> None:
        """As a Kaldi object."""
        self.export(stream, binary=binary)

    # Plumbing

    def _parser(self, connection: Connection, if_new: Settings = _DEFAULTS, encoding: str = "utf-8") -> QueryParser:
        """Holds the given options against the stored settings, or lays them over the defaults for a new store."""
        known, stored = self._known_parser, connection.settings or ledger.find_settings(connection)
        if known and known.settings is stored:
            return known
        if stored is None:
            return QueryParser(apply_options(if_new, self._options, encoding))
        if not (known and known.settings == stored):
            stored.require_same(apply_options(stored, self._options, encoding), ours=connection.name, theirs="this run")
        self._known_parser = parser = QueryParser(stored)
        return parser

    def _fix_settings(self, connection: Connection, settings: Settings) -> None:
        if ledger.find_settings(connection) is None:
            ledger.save_settings(connection, settings)
            self._known_parser = QueryParser(settings)

    @contextmanager
    def _job(self, *, creating: Settings | None = None, encoding: str = "utf-8", **kind: bool) -> Iterator[Job]:
        """A write. With `creating`, it may make the store, by these settings where no option says otherwise."""
        with self._database.writing(create=self._may_create and bool(creating), **kind) as connection:
            settings = self._parser(connection, creating or _DEFAULTS, encoding).settings
            job = Job(self._database, connection, settings, connection.settings is None, self._progress)
            yield job
            self._fix_settings(connection, job.settings)

    def _find(self, connection: Connection, ngram: Ngram, prefix: Ngram) -> tuple[bool, Count]:
        """Whether the n-gram is stored, and its count."""
        parser = self._known_parser
        if parser is None or parser.settings is not connection.settings:
            parser = self._parser(connection)
        node = lookup.find_node(connection, parser.ngram(connection, ngram, prefix))
        return node is not None, parser.count_type(node[1] if node else 0)

    def _continuations(self, connection: Connection, context: Ngram, n: int) -> list[Continuation]:
        parser = self._parser(connection)
        words, longest = parser.words(connection, context), parser.settings.order - 1
        if len(words) > longest:
            raise InputError(f"{quoted(' '.join(words))} has {len(words)} words; a context has at most {longest}")
        with connection.one_state():
            best, total = lookup.continuations(connection, words, n)
        return [Continuation(word, parser.settings.count_type(count), count / total) for word, count in best]

    def _import(self, sources: list[Source], encoding: str, **flags: bool) -> Added:
        from ngramdb.operations.imports import ImportOptions, import_sources

        with self._job(creating=Settings(order=MAX_ORDER, verbatim=True), encoding=encoding) as job:
            return import_sources(
                job, sources, ImportOptions(encoding, takes_order="order" not in self._options, **flags)
            )

    def _words(self, connection: Connection, ngram: Ngram, prefix: Ngram = ()) -> list[str]:
        return self._parser(connection).ngram(connection, ngram, prefix)

    def _order(self, order: int | None) -> int:
        return self.settings.order if order is None else check_order(order, self.settings.order)


def _positive(n: int) -> int:
    if n < 1:
        raise SettingsError(f"n must be at least 1, not {n}")
    return int(min(n, 2**62))
