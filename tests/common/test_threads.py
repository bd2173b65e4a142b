import threading
import time

from beamtwin.common.threads import holding, num_threads, sharing_cores, thread_pool


def test_a_call_that_waits_for_a_lock_leaves_its_core_to_the_other():
    lock, both, turns = threading.Lock(), threading.Barrier(2), []

    def call(_):
        both.wait()
        shared = num_threads()
        both.wait()
        with holding(lock):
            for _ in range(5000):  # until the other call has come to the lock
                if turns or num_threads() == 2:
                    break
                time.sleep(0.001)
            turns.append(num_threads())
        both.wait()
        return shared

    with thread_pool(2) as pool:
        assert list(pool.map(sharing_cores(call, 2), range(2))) == [1, 1]
    assert turns == [2, 1]
