"""One compiled step of Adam over a global batch, on any number of replicas."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from re2_keras.config import Training
from re2_keras.inference.network import Answer, Network, computing_in
from re2_keras.inference.predictor import IDS
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.layers.common import Tensor
from re2_keras.tasks.task import Objective
from re2_keras.training.batches import Batch
from re2_keras.training.distribution import Distribution
from re2_keras.training.losses import loss_for, y_true_for

_FLOATS = tf.TensorSpec([None])
_ANY_SHAPE = [
    Batch(IDS, IDS, _FLOATS, tf.TensorSpec([None], tf.int32), _FLOATS),
    tf.TensorSpec([2], tf.int32),
    tf.TensorSpec([]),
]

# From two texts' ids and a seed for this step to the model's answer.
Forward = Callable[[Tensor, Tensor, Tensor], Answer]


def training_forward(model: keras.Model, settings: Training, *, pack: bool = True) -> Forward:
    """Packed on a CPU, and padded on an accelerator, which wants few shapes."""
    on_cpu = not (settings.xla or tf.config.list_logical_devices("GPU"))
    network = Network(model, pack=pack and on_cpu)

    def forward(ids_a: Tensor, ids_b: Tensor, seed: Tensor) -> Answer:
        # Dropout follows the step's seed, so each replica has its own and a resumed run the same.
        with computing_in(model, settings.precision):
            return network(ids_a, ids_b, seed)

    return forward


class TrainingStep:
    """Each replica runs the model on every n-th row, and takes the loss of the whole batch.

    So a query's candidates may lie on several replicas, and the gradients add up to those of one
    device. The replicas train a copy of the model, which leaves the original plain for export.
    """

    def __init__(
        self,
        trained: TrainedModel,
        distribution: Distribution,
        forward: Callable[[keras.Model, Training], Forward] = training_forward,
        objective: Objective | None = None,
    ) -> None:
        self._trained, self._distribution, self._objective = (
            trained,
            distribution,
            objective or trained.task,
        )
        self._loss = loss_for(self._objective)
        self._settings = settings = distribution.adapted(trained.config.training)
        with distribution.strategy.scope():
            model = trained.model
            if tf.distribute.has_strategy():
                model = type(model).from_config(model.get_config())
                model.set_weights(trained.model.get_weights())
                for layer, own in zip(model.layers, trained.model.layers, strict=True):
                    layer.trainable = own.trainable
            self.weights = model.trainable_weights
            self._optimizer = self._adam = _PresummedAdam(
                global_clipnorm=settings.clip_norm, name="adam"
            )
            if settings.precision == "float16":
                self._optimizer = keras.optimizers.LossScaleOptimizer(self._adam)
            self._optimizer.build(self.weights)
        self._forward = forward(model, settings)
        # A TPU compiles what its strategy runs. GPUs exchange gradients outside of XLA.
        alone = model is trained.model
        self._compiles_forward = settings.xla and not (alone or distribution.on_tpu)
        self.function = tf.function(
            self._on_all_replicas,
            input_signature=None if settings.xla else _ANY_SHAPE,
            jit_compile=settings.xla and alone,
            autograph=False,
        )

    @property
    def variables(self) -> list[keras.Variable]:
        """All that a step changes."""
        return [*self.weights, *self._optimizer.variables]

    def __call__(self, batch: Batch, number: int, learning_rate: float) -> float:
        """Takes the step with this `number`, counted from 0, and returns the batch's loss."""
        replicas, config = self._distribution.replicas, self._trained.config
        if self._settings.xla or replicas > 1:
            batch = batch.filled_to(math.ceil(self._settings.batch_size / replicas) * replicas)
        if self._settings.xla:
            batch = batch.in_bucket(config)
        seed = np.array([config.seed, number], np.int32)
        return float(self.function(batch, seed, np.array(learning_rate, np.float32)))

    def update_trained_model(self) -> None:
        for own, replicated in zip(
            self._trained.model.trainable_weights, self.weights, strict=True
        ):
            if own is not replicated:
                own.assign(replicated.numpy())

    def _on_all_replicas(self, batch: Batch, seed: Tensor, learning_rate: Tensor) -> Tensor:
        strategy = self._distribution.strategy
        self._adam.learning_rate.assign(learning_rate)
        return strategy.experimental_local_results(strategy.run(self._on_replica, (batch, seed)))[0]

    def _on_replica(self, batch: Batch, seed: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            logits = self._logits(batch, seed)
            y_true = y_true_for(self._objective, batch.targets, batch.lists)
            # Keras divides by the number of replicas, as if each had only its own rows' loss.
            loss = self._loss(y_true, logits, batch.weights) * self._distribution.replicas
            scaled = self._optimizer.scale_loss(loss)
        variables = [weight.value for weight in self.weights]
        gradients = tape.gradient(scaled, variables, unconnected_gradients="zero")
        gradients = list(map(tf.convert_to_tensor, gradients))
        if self._distribution.replicas > 1:
            gradients = tf.distribute.get_replica_context().all_reduce("SUM", gradients)
        self._optimizer.apply(gradients, self.weights)
        return loss

    def _read_by_loss(self, ids_a: Tensor, ids_b: Tensor, seed: Tensor) -> Tensor:
        answer = self._forward(ids_a, ids_b, seed)
        parts = [getattr(answer, name) for name in self._objective.reads]
        return tf.concat(tf.nest.flatten(parts), axis=1)

    def _logits(self, batch: Batch, seed: Tensor) -> Tensor:
        """Of every row, with gradients through this replica's rows only."""
        forward, replicas = self._read_by_loss, self._distribution.replicas
        if self._compiles_forward:
            forward = tf.function(forward, jit_compile=True, autograph=False)
        if replicas == 1:
            return forward(batch.ids_a, batch.ids_b, seed)
        context = tf.distribute.get_replica_context()
        replica = tf.cast(context.replica_id_in_sync_group, tf.int32)
        rows = tf.range(math.ceil(self._settings.batch_size / replicas)) * replicas + replica
        ids_a, ids_b = (tf.gather(side, rows) for side in (batch.ids_a, batch.ids_b))
        own = forward(ids_a, ids_b, tf.random.fold_in(seed, replica))
        placed = own[:, None] * tf.one_hot(replica, replicas)[:, None]
        everyones = context.all_reduce("SUM", tf.stop_gradient(placed))
        return tf.reshape(placed + tf.stop_gradient(everyones - placed), [-1, own.shape[-1]])


class _PresummedAdam(keras.optimizers.Adam):
    """Takes gradients that are summed already: Keras would clip each replica's before the sum.

    Its arithmetic is Keras's, in TensorFlow's fused op: one for each weight to trace and to run,
    in place of thirty.
    """

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        return grads_and_vars

    def _backend_update_step(
        self, gradients: list[Tensor], weights: list[keras.Variable], rate: Tensor
    ) -> None:
        step = tf.cast(self.iterations + 1, tf.float32)
        beta_1, beta_2, epsilon = map(tf.constant, (self.beta_1, self.beta_2, self.epsilon))
        scalars = {"beta1": beta_1, "beta2": beta_2, "epsilon": epsilon}
        scalars |= {"beta1_power": beta_1**step, "beta2_power": beta_2**step}
        scalars["lr"] = tf.convert_to_tensor(rate)
        # Each replica updates its own copies.
        for gradient, weight in zip(gradients, weights, strict=True):
            index = self._get_variable_index(weight)
            var, m, v = (
                one.value.handle
                for one in (weight, self._momentums[index], self._velocities[index])
            )
            tf.raw_ops.ResourceApplyAdam(var=var, m=m, v=v, grad=gradient, **scalars)
