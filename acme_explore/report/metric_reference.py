"""What each key of metrics.jsonl means. The tests refuse a key that is not here."""

from acme_explore.envs.chain import HANDOVER, SKILL

# By heading, then by comma-separated keys: what those keys mean.
METRICS = {
    "Every row": {
        "source": "`evaluation`, `episode`, `learner`, `restart`, or the name of a model.",
        "env_steps, wall_seconds": "The environment steps and seconds so far.",
        "node": "In a `restart` row, the node that was lost.",
    },
    "Evaluations and training episodes": {
        "success, return, episode_length": (
            "Those of one training episode, or an evaluation's means."
        ),
        "episodes, return_std": (
            "An evaluation's episodes, and the standard deviation of their returns."
        ),
        "env_success": (
            "With a `reward_classifier`, the success that the environment itself reports."
        ),
        "score": "For Adroit and COG, the paper's score: the fraction of steps that are successes.",
        f"{SKILL}NAME": "That subtask's success rate alone, from a scripted start.",
        f"{HANDOVER}NAME": (
            "Its success rate from where the previous skill ended, with the default subgoal."
        ),
    },
    "The learner": {
        "critic_updates": "The critic updates so far, or policy updates if there is no critic.",
        "updates_per_step": "Critic updates per environment step, after warm-up.",
        "steps_per_second, updates_per_second": "The rates since the previous row.",
        "weight_lag": (
            "The age in environment steps of the policy that acted, when its chunk arrives."
        ),
        "label_age": "The mean age of the prior's labels, in environment steps.",
        "online_label_age": (
            "The same age for the bonus on online transitions. It is negative while RND is ahead "
            "of the learner."
        ),
        "coverage, first_success_step": (
            "The fraction of the maze visited in training, and the step of its first success."
        ),
        "reward_min, reward_max, terminal_reward_min, terminal_reward_max": (
            "The extreme rewards in training, before `reward_shift`, of ordinary and of terminal "
            "steps."
        ),
        "prior_reached": (
            "The fraction of 512 prior states within the ranges that the agent has seen, widened "
            "by a quarter of the prior's standard deviation. Pixels have none."
        ),
    },
    "A robot": {
        "intervention_share": (
            "The fraction of steps that an operator took. This and the next two cover one episode, "
            "or in the learner's rows the whole run."
        ),
        "late_share": "The fraction of steps that started more than 10 ms after their time.",
        "missed_periods": "The whole periods of `control_hz` that passed without a step.",
        "max_lateness_ms": "The most by which a training step has started late.",
        "helped_episodes": "An evaluation's episodes with an intervention. They count as failures.",
    },
    "Actors and critics": {
        "critic_loss, actor_loss": "The losses, averaged over an ensemble's members.",
        "q, target": "The mean Q-value and its mean target, with any bonus.",
        "entropy, temperature": "The policy's entropy, and its weight.",
        "bc_loss": "The behaviour cloning loss on the data's actions.",
    },
    "ExPLORe and SUPE": {
        "prior_reward": "The mean reward of the prior transitions in a batch, with the bonus.",
        "reward_loss, mask_loss, rnd_loss": (
            "The losses of the reward model, its termination prediction, and RND."
        ),
        "clone_loss, icvf_loss, icvf_value": (
            "The pre-training losses of the cloned policy and of ICVF, and ICVF's mean value."
        ),
        "action_loss, kl": "The reconstruction loss and the KL term of the skills' auto-encoder.",
        "whole_windows": "The fraction of prior windows that lie within one episode.",
        "reward_range": "The highest reward of a skill so far, less the lowest.",
        "curiosity": (
            "The scale of the count bonus: 1 until a reward is found, and near 0 while rewards "
            "keep coming."
        ),
    },
    "Scout": {
        "cloned_steps": (
            "How many equally weighted steps the clone's weighted ones are worth. `clone_loss` is "
            "its squared error, in units of the prior's actions."
        ),
        "correction_share": "How far actions go from the base policy's towards scout's own.",
        "edit_size": "The root mean square of the edits, in units of the clone's error.",
        "prediction_loss": "The critics' squared error in predicting the change of state.",
    },
    "Planner": {
        "graph_nodes": "The nodes of the graph. They grow where the agent leaves the prior data.",
        "searched": "The chance that the agent would by now have found a goal at a random node.",
    },
    "SUNRISE": {
        "backup_weight, q_std": (
            "The mean weight of a Bellman backup, and the standard deviation of the Q-values."
        ),
        "policy_mean, policy_log_std, temperature_loss": (
            "The policy's mean and log standard deviation, and the temperature's loss."
        ),
    },
    "Goals": {
        "own_goal_success": (
            "The fraction of the last 200 episodes that reached the goal they pursued."
        ),
        "cutoff, task_goal_share": (
            "The lowest value that a selected goal may have, and OMEGA's probability of pursuing "
            "the task's goal."
        ),
        "goal_entropy": "The estimated entropy of the achieved goals.",
        "batch_reward": "The mean reward of a batch after relabeling.",
        "flow_loss, success_loss": (
            "The losses of the flow density model and of `goaldisc`'s success classifier."
        ),
    },
    "Imitation": {
        "bc_accuracy, validation_loss": (
            "The fraction of discrete actions that the clone matches, and its held-out loss."
        ),
        "inverse_loss, inverse_accuracy": (
            "The inverse model's loss and its accuracy on discrete actions, on any held-out "
            "transitions."
        ),
        "discriminator_loss, discriminator_accuracy": "The discriminator's loss and accuracy.",
        "imitation_reward": "The mean reward that the discriminator gives.",
        "value_loss, divergence": (
            "PPO's value loss, and the approximate KL divergence from the policy that acted."
        ),
    },
    "Subtasks": {
        "chain_critic_loss, chain_q, chain_target, chain_entropy": (
            "The critic loss, Q, target and entropy of the policy that chooses subgoals."
        ),
    },
}


def metrics_reference() -> str:
    """Returns a Markdown table for each heading."""
    lines = []
    for heading, rows in METRICS.items():
        lines += [f"## {heading}", "", "| key | meaning |", "|---|---|"]
        lines += [f"| `{keys.replace(', ', '`, `')}` | {text} |" for keys, text in rows.items()]
        lines.append("")
    return "\n".join(lines)
