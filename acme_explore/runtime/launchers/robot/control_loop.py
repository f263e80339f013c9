"""`ControlLoop`: training and evaluation episodes, in turns on the one environment."""

import contextlib
import gc
import sys
import time
import traceback
from collections.abc import Callable, Iterator

from acme_explore.envs.driver import handling
from acme_explore.envs.robot import StaleAction, Stopped
from acme_explore.errors import InputError
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.relay import ROBOT, Exchange
from acme_explore.runtime.launchers.robot.uplink import Uplink
from acme_explore.runtime.launchers.robot.warm_up import WarmUpActorCore
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor
from acme_explore.runtime.nodes.evaluator import EvaluatorNode
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_base import base_policy_of
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import EVALUATED, weights_table
from acme_explore.specs.action_limits import LIMITS
from acme_explore.utils.deadlines import TICK_SECONDS, Hung, Where, call_watched
from acme_explore.utils.seeds import derive_seed

_SIGNAL_SECONDS = 5.0  # After a signal, how long one call of the environment may still take.
_IDLE_SECONDS = 0.05
_THREAD_SWITCH_SECONDS = 0.001
_MOST_STALE_EPISODES = 3  # In a row.


class ControlLoop:
    """Runs the robot until the run ends. It never tries the environment again after an error.

    A signal stops it after the present step. If anything else fails, it finishes its episode first.
    The robot is closed as soon as it has nothing left to do, before anything is saved. While it
    waits for the learner, it has been reset, so that no command stays in force.

    Attributes:
      failure: What ended the run on this side, if anything did.
    """

    def __init__(self, experiment: Experiment, exchange: Exchange, interrupt: Interrupt) -> None:
        self.failure: str | None = None
        self._experiment, self._interrupt = experiment, interrupt
        self._environment = experiment.task.make_environment()
        assert self._environment.clock
        self._clock = self._environment.clock
        self._clock.must_stop = self._must_stop
        self.uplink = Uplink(experiment, exchange, self._must_stop)
        self._client = NodeClient(ROBOT, self.uplink)
        frame_stack = experiment.task.spec.frame_stack
        self._adder = ChunkAdder(experiment.chunk_length, self._send, frame_stack)
        own = experiment.agent_spec.acting
        warm_up = max(experiment.agent_spec.start_training, getattr(own, "random_steps", 0))
        self._acting = WarmUpActorCore(own, warm_up, experiment.task.spec)
        base = base_policy_of(experiment.config, experiment.folder, experiment.task.spec)
        self._actor = GenericActor(
            self._environment, self._acting, self._after_step, self._adder, base=base
        )
        self._evaluator = EvaluatorNode(experiment, self._client)
        self._in_use = RunFolder(experiment.folder).robot_in_use
        self._steps, self._generation, self._has_ended = 0, "", False
        self._watched_steps, self._silence = 0, 0.0
        self._steps_at_rest, self._stale_episodes = 0, 0

    def run(self, on_stuck: Callable[[], None]) -> None:
        """Another thread calls `on_stuck` if the environment hangs where no signal can reach it."""

        def describe(hung: Hung) -> str:
            return f"The environment did not return, and counts as hung. It was here:\n{hung}"

        def give_up_while_stuck(hung: Hung) -> None:
            self._end(describe(hung), self._park())
            on_stuck()

        error, is_clean = None, False
        # Ctrl-Z and SIGQUIT act as Ctrl-C, since either would leave the last command in force.
        with handling(["SIGTSTP", "SIGQUIT"], lambda _: self._interrupt.stop()):
            try:
                with _few_pauses(), contextlib.suppress(Stopped):
                    call_watched(self._take_turns, self._is_hung, give_up_while_stuck)
                is_clean = True
            except Hung as hung:
                error = describe(hung)
            except (Exception, SystemExit):
                error = traceback.format_exc()
            finally:
                self._close(error, is_clean)

    def _close(self, error: str | None, is_clean: bool) -> None:
        """Closes the robot, and stays in touch until the learner has its steps and ends the run."""
        unparked = None
        try:
            unparked = self._park()
            if is_clean and not unparked:
                self._in_use.unlink(missing_ok=True)
                while not self._must_stop():
                    time.sleep(_IDLE_SECONDS)
        finally:
            self._end(error, unparked)

    def _park(self) -> str | None:
        self._clock.end_episode()
        assert self._experiment.task.only_environment
        return self._experiment.task.only_environment.park()

    def _take_turns(self) -> None:
        while not (self.uplink.first_step is not None and self._weights()):
            if self._must_stop():
                return
            time.sleep(_IDLE_SECONDS)
        self._steps = self.uplink.first_step
        # An evaluation may come first, of a policy that an earlier release left without limits.
        assert self._environment.guard
        policy = self._weights()[self._experiment.agent_spec.rule.name].arrays
        self._environment.guard.limits = policy.get(LIMITS, self._environment.guard.limits)
        self._in_use.touch()
        while not (self._must_stop() or self._has_no_work()):
            try:
                if self._evaluator.step() or self._run_episode():
                    self._stale_episodes = 0
                else:
                    self._rest()
            except StaleAction as stale:
                self._stale_episodes += 1
                if self._stale_episodes == _MOST_STALE_EPISODES:
                    raise
                self._clock.end_episode()
                self._adder.flush()
                self._client.warn(f"{stale} The robot starts a new episode.")

    def _has_no_work(self) -> bool:
        if not self._experiment.config.run.eval_episodes:
            return self._is_done()
        evaluated = self.uplink.latest(EVALUATED)
        return bool(evaluated and evaluated.info["step"] == self.uplink.max_steps)

    def _rest(self) -> None:
        if self._clock.steps != self._steps_at_rest:
            self._steps_at_rest = self._clock.steps
            self._environment.reset()
            self._clock.end_episode()
        time.sleep(_IDLE_SECONDS)

    def _must_stop(self) -> bool:
        status = self.uplink.status
        if self._interrupt.signal_number or status in ("finished", "interrupted"):
            return True
        return bool(status or self.uplink.problem) and not self._clock.in_episode

    def _run_episode(self) -> bool:
        """Returns False if no training step is left to take."""
        if self._is_done():
            return False
        self._generation = self.uplink.generation
        self._take_weights()
        self._adder.episode = self._steps  # No other episode of the run starts at this step.
        seed = derive_seed(self._experiment.config.run.seed, "episode", self._steps)
        try:
            self._actor.run_episode(seed)
        except Stopped:
            self._clock.end_episode()
        self._adder.flush()
        return True

    def _is_done(self) -> bool:
        trains = self._experiment.agent_spec.schedule.takes_env_steps
        return not trains or self._steps >= self.uplink.max_steps

    def _after_step(self) -> None:
        self._steps += 1
        if self._environment.was_helped and self._experiment.agent_spec.transform:
            raise InputError(
                f"An operator intervened, but method={self._experiment.config.run.method} learns "
                "from skills, and cannot use single actions. Start a run with method=explore."
            )
        if self._is_done() or self._must_stop():
            raise Stopped

    def _send(self, chunk: Chunk) -> None:
        self.uplink.send(chunk)
        self._take_weights()

    def _weights(self) -> dict:
        names = self._acting.weight_names
        bundles = {name: self.uplink.latest(weights_table(name)) for name in names}
        return bundles if all(bundles.values()) else {}

    def _take_weights(self) -> None:
        """A learner that has restarted has older weights, so those wait for the next episode."""
        agent_spec, bundles = self._experiment.agent_spec, self._weights()
        if self._generation == self.uplink.generation:
            self._actor.weights = {name: bundle.arrays for name, bundle in bundles.items()}
            self._actor.step = self._adder.version = bundles[agent_spec.rule.name].info["step"]

    def _is_hung(self, where: Where) -> bool:
        """Only steps are timed, since a reset may be waiting for a person."""
        self._interrupt.poll()
        is_stalled = self._clock.in_episode and self._clock.steps == self._watched_steps
        self._silence = (self._silence + TICK_SECONDS) * is_stalled
        self._watched_steps, config = self._clock.steps, self._experiment.config
        period = 1 / (config.task.control_hz or 1)
        is_overdue = self._interrupt.seconds_ago > period + _SIGNAL_SECONDS
        return is_overdue or self._silence > period + config.run.stall_timeout

    def _end(self, error: str | None, unparked: str | None) -> None:
        """Hands over the last steps and the outcome, on the first call."""
        if self._has_ended:
            return
        self._has_ended = True
        self._adder.flush()
        if error and self._interrupt.signal_number:  # The signal may have hit the robot's driver.
            self._client.log(error)
            error = None
        if problems := [each for each in (error or self.uplink.problem, unparked) if each]:
            self.failure = "\n".join(problems)
            self._client.report(NodeEvent.FAILED, traceback=self.failure)
        self._client.close()
        self.uplink.close()


@contextlib.contextmanager
def _few_pauses() -> Iterator[None]:
    """Keeps Python itself from delaying a step.

    A full garbage collection of the imported libraries takes a tenth of a second, and by default
    each other thread may hold the interpreter for 5 ms.
    """
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)
