"""The log of a run's experience."""

from chunk_helpers import record_chunks
from helpers import same_bits

from acme_explore.runtime.storage.chunk_log import ChunkLog, read_chunks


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
