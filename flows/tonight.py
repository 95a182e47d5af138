"""What the parts of a night share: its study, its rows, and the state that it will hand on."""

from nightcast.flows.fitting import read_panel
from nightcast.runtime.work import Pending, Work
from nightcast.schemas.layout import Layout
from nightcast.schemas.registry import State
from nightcast.schemas.study import Study
from nightcast.store.refs import Ref
from nightcast.store.registry import Registry
from nightcast.store.sources import Sources
from nightcast.tasks.issue import issue
from nightcast.tasks.nightly.agenda import rolled
from nightcast.tasks.nightly.continuity import identity_of
from nightcast.tasks.nightly.versions import load
from nightcast.tasks.split.periods import limits


class Tonight:
    """Reads the data at once: with the stored layout, unless it is to `infer` one as the first night did."""

    def __init__(
        self,
        work: Work,
        study: Study,
        sources: Sources,
        registry: Registry,
        before: State | None,
        infer: bool,
    ) -> None:
        self.work, self.study, self.sources, self.registry = work, study, sources, registry
        self.rolled, files, stored = study, sources, None
        if before and not infer:
            self.rolled, files = rolled(study, sources, before.periods)
            stored = before.layout.model_copy(update={"roles": dict(study.data.roles)})
        self.panel = read_panel(work, files, self.rolled.data, stored)
        layout = Layout.read(self.panel / "layout.json")
        self.limits = limits(study.split, layout.calendar)
        self.state = (
            before.model_copy(deep=True) if before else State(identity=identity_of(study), layout=layout)
        )
        self.earlier = Ref.of(registry.live.resolve() / "state") if before else None
        self._models: dict[str, Ref] = {}

    def version(self, name: str) -> Ref:
        return Ref.of(self.registry.versions / name)

    def model(self, name: str) -> Ref:
        """A version's checked `Bundle`, in the data's present units."""
        if name not in self._models:
            arguments = self.version(name), self.state.factors_for(name)
            self._models[name] = self.work.wait(self.work.submit(load, *arguments, label=f"load:{name}"))
        return self._models[name]

    def issue(self, model: Ref, label: str = "issue") -> Pending:
        return self.work.submit(issue, model, self.panel, *self.limits, label=label)
