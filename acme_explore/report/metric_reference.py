"""What each key of metrics.jsonl means. The tests refuse a key that is not here."""

from acme_explore.envs.chain import HANDOVER, SKILL

# By heading, then by comma-separated keys: what those keys mean.
METRICS = {
    "Every row": {
        "source": (
            "What wrote the row: `evaluation`, `episode`, `learner`, `restart`, or the name of a "
            "model."
        ),
        "env_steps, wall_seconds": "The environment steps and the seconds that the run had taken.",
        "node": "In a `restart` row, the node that was lost.",
    },
    "Evaluations and training episodes": {
        "success, return, episode_length": (
            "The result of one training episode, or the mean over an evaluation's episodes."
        ),
        "episodes, return_std": (
            "The number of an evaluation's episodes, and the standard deviation of their returns. "
            "An evaluation takes the mean action of the policy of exactly that step."
        ),
        "env_success": (
            "With a `reward_classifier`, which then decides `success`: an evaluation's success as "
            "the environment reports it, if it does."
        ),
        "score": "For Adroit and COG, the paper's score: the fraction of steps that are successes.",
        f"{SKILL}NAME": "The success rate of that subtask's skill alone, from a scripted start.",
        f"{HANDOVER}NAME": (
            "The success rate of that skill when it starts where the previous skill ended, with "
            "the default subgoal."
        ),
    },
    "The learner": {
        "critic_updates": (
            "The critic updates so far, as counted on the device. A method without a critic counts "
            "its policy updates."
        ),
        "updates_per_step": (
            "The critic updates per environment step after warm-up. Under `control_hz` it is the "
            "ratio that the learner reached."
        ),
        "steps_per_second, updates_per_second": "The rates since the previous row.",
        "weight_lag": (
            "The age of the policy that acted: the learner's environment steps when a chunk "
            "arrives, minus the step of that chunk's policy."
        ),
        "label_age": (
            "The age of the prior labels: the learner's environment steps minus those that the "
            "labelers had trained on, averaged over the learner's prior transitions."
        ),
        "online_label_age": (
            "The same age for the bonus on online transitions. It is negative while RND is ahead "
            "of the learner."
        ),
        "coverage, first_success_step": (
            "The fraction of the maze visited so far in training, and the step of the first "
            "success in training."
        ),
        "reward_min, reward_max, terminal_reward_min, terminal_reward_max": (
            "The lowest and the highest reward so far in training, before `reward_shift`: of steps "
            "that do not terminate an episode, and of steps that do."
        ),
        "prior_reached": (
            "The fraction of 512 sampled prior states whose values all lie within the ranges that "
            "the agent has seen, widened by a quarter of the prior's standard deviation. It is not "
            "measured for pixels."
        ),
    },
    "A robot": {
        "intervention_share": (
            "The fraction of steps that an operator took: of one training episode, or in the "
            "learner's rows of the whole run so far. The next two are counted in the same way."
        ),
        "late_share": "The fraction of steps that started more than 10 ms after their time.",
        "missed_periods": "The whole periods of `control_hz` that passed without a step.",
        "max_lateness_ms": "The most by which any training step so far has started late.",
        "helped_episodes": (
            "An evaluation's episodes in which an operator intervened. They count as failures."
        ),
    },
    "Actors and critics": {
        "critic_loss, actor_loss": (
            "The losses of the critics and the actor. For an ensemble, each is the mean over its "
            "members."
        ),
        "q, target": (
            "The mean Q-value, and the mean of its target. Both include any novelty bonus."
        ),
        "entropy, temperature": "The entropy of the policy, and the weight of that entropy.",
        "bc_loss": "The behaviour cloning loss on the data's actions.",
    },
    "ExPLORe, SUPE and auto": {
        "prior_reward": (
            "The mean reward of the prior transitions that the learner trains on, including the "
            "bonus."
        ),
        "reward_loss, mask_loss, rnd_loss": (
            "The losses of the labelers: the reward model, its termination prediction, and RND."
        ),
        "clone_loss, icvf_loss, icvf_value": (
            "The pre-training losses of the cloned policy and of ICVF, and ICVF's mean value."
        ),
        "action_loss, kl": "The reconstruction loss and the KL term of the skills' auto-encoder.",
        "whole_windows": (
            "For `auto`, the fraction of the measured prior windows that lie within one episode."
        ),
        "reward_range": "For `auto`, the highest reward of a skill so far, less the lowest.",
        "curiosity": (
            "For `auto`, the scale of the novelty bonus. It is 1 until a reward is found, and near "
            "0 while rewards keep coming."
        ),
    },
    "Scout": {
        "cloned_steps": (
            "How many equally weighted steps the clone's weighted ones are worth. `clone_loss` is "
            "its squared error, in units of the prior's actions."
        ),
        "edit_size": "The root mean square of the edits, in units of the clone's error.",
        "prediction_loss": "The critics' squared error in predicting the change of state.",
    },
    "SUNRISE": {
        "backup_weight, q_std": (
            "The mean weight of a Bellman backup, and the standard deviation of the Q-values."
        ),
        "policy_mean, policy_log_std, temperature_loss": (
            "The policy's mean and log standard deviation, and the temperature's loss, each "
            "averaged over the members."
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
        "goal_entropy": "The entropy of the achieved goals, by the kernel density estimate.",
        "batch_reward": "The mean reward of a batch after relabeling.",
        "flow_loss, success_loss": (
            "The losses of the flow density model and of `goaldisc`'s success classifier."
        ),
    },
    "Imitation": {
        "bc_accuracy, validation_loss": (
            "The fraction of discrete actions that the cloned policy matches, and its loss on "
            "held-out transitions."
        ),
        "inverse_loss, inverse_accuracy": (
            "The loss of the inverse model, and its accuracy on discrete actions. Both are "
            "measured on held-out transitions, if there are any."
        ),
        "discriminator_loss, discriminator_accuracy": (
            "The discriminator's loss and accuracy on the expert's and the agent's transitions."
        ),
        "imitation_reward": "The mean reward that the discriminator gives.",
        "value_loss, divergence": (
            "PPO's value loss, and the approximate KL divergence from the policy that acted."
        ),
    },
    "Subtasks": {
        "chain_critic_loss, chain_q, chain_target, chain_entropy": (
            "The critic loss, mean Q-value, mean target and entropy of the chaining policy, which "
            "chooses subgoals."
        ),
    },
}


def metrics_reference() -> str:
    """Returns a Markdown table for each heading."""
    lines = []
    for heading, rows in METRICS.items():
        lines += [f"### {heading}", "", "| key | meaning |", "|---|---|"]
        lines += [f"| `{keys.replace(', ', '`, `')}` | {text} |" for keys, text in rows.items()]
        lines.append("")
    return "\n".join(lines)
