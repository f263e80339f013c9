"""The log of a run's experience."""

from pathlib import Path

from chunk_helpers import record_chunks
from helpers import same_bits

from acme_explore.runtime.storage.chunk_log import (
    ChunkLog,
    is_intact,
    read_chunks,
    read_whole_chunks,
)


def test_a_commit_closes_the_file_and_the_log_goes_on(tmp_path, monkeypatch):
    opened, open_path = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *a: opened.append(open_path(*a)) or opened[-1])
    chunks, log = record_chunks([(3, True), (2, False)], chunk_length=8), ChunkLog(tmp_path)
    for chunk in chunks:
        log.append(chunk)
        position = log.commit()
    assert [file.closed for file in opened] == [True, True, False]
    assert same_bits(list(read_chunks(tmp_path, position)), list(chunks))


def test_the_log_reopens_at_its_last_commit(tmp_path):
    first, lost, second = record_chunks([(3, True), (2, False), (1, False)], chunk_length=8)
    log = ChunkLog(tmp_path)
    log.append(first)
    position = log.commit()
    log.append(lost)
    log.close()
    log = ChunkLog(tmp_path, position)
    log.append(second)
    assert same_bits(list(read_chunks(tmp_path, log.commit())), [first, second])
    assert same_bits(list(read_whole_chunks(tmp_path, "experience.set-aside-1.chunks")), [lost])

    log.close()
    ChunkLog(tmp_path).close()  # As in a run that has no checkpoint.
    kept = read_whole_chunks(tmp_path, "experience.set-aside-2.chunks")
    assert same_bits(list(kept), [first, second]) and not list(read_whole_chunks(tmp_path))


def test_the_chunks_after_a_damaged_one_can_still_be_read(tmp_path):
    chunks, log = record_chunks([(3, True), (2, False)], chunk_length=8), ChunkLog(tmp_path)
    log.append(chunks[0])
    first_end = log.commit()
    log.append(chunks[1])
    end = log.commit()
    content = bytearray((path := tmp_path / "experience.chunks").read_bytes())
    content[first_end - 1] ^= 1
    path.write_bytes(content)
    assert same_bits(list(read_whole_chunks(tmp_path)), [chunks[1]])
    assert not is_intact(tmp_path, end)
