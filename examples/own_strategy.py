"""Trains timm's EfficientNet-B0 under a strategy of our own: python own_strategy.py [DATA]"""

import sys

import fedbench
import timm


class Nesterov(fedbench.Strategy):
    server_state = ("velocity",)

    def aggregate(self, server: fedbench.Server) -> None:
        update = server.mean_update()
        server.state["velocity"] = 0.3 * server.state["velocity"] + update
        server.weights += update + 0.3 * server.state["velocity"]


model = timm.create_model("efficientnet_b0", in_chans=1, num_classes=2)
data = sys.argv[1] if len(sys.argv) > 1 else "pneumoniamnist"
settings, own = {"rounds": 8, "repeats": 1}, {"nesterov": Nesterov}
record = fedbench.run("experiment", data=data, model=model, strategies=own, settings=settings)
record["rounds"].query("split == 'val'").plot(x="round", y="auc").figure.savefig("auc.png")
fedbench.load_weights(model, record)
