from threadpoolctl import threadpool_limits

from fobos.util.blas import _controller, blas_threads


def threads():
    return {one["num_threads"] for one in _controller().select(user_api="blas").info()}


def test_the_limit_ends_with_its_block_and_never_raises_a_users_own():
    with threadpool_limits(2, "blas"):
        with blas_threads(1):
            assert threads() == {1}
        assert threads() == {2}
        with blas_threads(8):
            assert threads() == {2}
