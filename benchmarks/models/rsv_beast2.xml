<?xml version="1.0"?>
<!-- For benchmarks/dated_peers.py. The operators have BEAUti's default weights, and the priors follow Hyla's. -->
<beast version="2.7" namespace="beast.base.inference:beast.base.inference.parameter:beast.base.inference.distribution:beast.base.inference.operator.kernel:beast.base.evolution.alignment:beast.base.evolution.tree:beast.base.evolution.tree.coalescent:beast.base.evolution.operator:beast.base.evolution.operator.kernel:beast.base.evolution.sitemodel:beast.base.evolution.substitutionmodel:beast.base.evolution.likelihood:beast.base.evolution.branchratemodel">
  <data id="alignment" spec="Alignment">$sequences</data>
  <run spec="MCMC" chainLength="$steps">
    <state>
      <stateNode id="tree" spec="Tree">
        <trait spec="TraitSet" traitname="date" value="$taxa"><taxa id="taxa" spec="TaxonSet" alignment="@alignment"/></trait>
        <taxonset idref="taxa"/>
      </stateNode>
      <stateNode id="popsize" spec="RealParameter" value="46" lower="0"/>
      <stateNode id="clockrate" spec="RealParameter" value="0.001" lower="0"/>
      <stateNode id="kappa" spec="RealParameter" value="2" lower="0"/>
      <stateNode id="alpha" spec="RealParameter" value="0.5" lower="0.1"/>
      <stateNode id="pi" spec="RealParameter" value="0.25" dimension="4" lower="0" upper="1"/>
    </state>
    <init spec="RandomTree" estimate="false" initial="@tree" taxa="@alignment">
      <populationModel spec="ConstantPopulation" popSize="46"/>
    </init>
    <distribution spec="CompoundDistribution">
      <distribution spec="Coalescent">
        <populationModel spec="ConstantPopulation" popSize="@popsize"/><treeIntervals spec="TreeIntervals" tree="@tree"/>
      </distribution>
      <distribution spec="Prior" x="@kappa"><distr spec="LogNormalDistributionModel" M="0" S="1.8"/></distribution>
      <distribution spec="Prior" x="@alpha"><distr spec="Exponential" mean="1"/></distribution>
      <distribution spec="Prior" x="@clockrate"><distr spec="LogNormalDistributionModel" M="-7.335" S="3"/></distribution>
      <distribution spec="Prior" x="@popsize"><distr spec="LogNormalDistributionModel" M="3.829" S="3"/></distribution>
      <distribution id="LnL" spec="TreeLikelihood" data="@alignment" tree="@tree">
        <siteModel spec="SiteModel" gammaCategoryCount="4" shape="@alpha">
          <substModel spec="HKY" kappa="@kappa"><frequencies spec="Frequencies" frequencies="@pi"/></substModel>
        </siteModel>
        <branchRateModel spec="StrictClockModel" clock.rate="@clockrate"/>
      </distribution>
    </distribution>
    <operator spec="BactrianScaleOperator" parameter="@kappa" scaleFactor="0.1" weight="0.1"/>
    <operator spec="BactrianScaleOperator" parameter="@alpha" scaleFactor="0.5" weight="0.1"/>
    <operator spec="BactrianDeltaExchangeOperator" parameter="@pi" delta="0.01" weight="0.1"/>
    <operator spec="BactrianScaleOperator" parameter="@clockrate" scaleFactor="0.75" weight="1.5"/>
    <operator spec="BactrianUpDownOperator" up="@clockrate" down="@tree" scaleFactor="0.75" weight="1.5"/>
    <operator spec="BactrianScaleOperator" parameter="@popsize" scaleFactor="0.75" weight="3"/>
    <operator spec="EpochFlexOperator" tree="@tree" scaleFactor="0.1" weight="2"/>
    <operator spec="EpochFlexOperator" tree="@tree" scaleFactor="0.1" fromOldestTipOnly="false" weight="2"/>
    <operator spec="TreeStretchOperator" tree="@tree" scaleFactor="0.01" weight="2"/>
    <operator spec="BactrianScaleOperator" tree="@tree" rootOnly="true" scaleFactor="0.1" weight="3"/>
    <operator spec="BactrianNodeOperator" tree="@tree" weight="30"/>
    <operator spec="BactrianSubtreeSlide" tree="@tree" weight="15"/>
    <operator spec="Exchange" tree="@tree" weight="15"/>
    <operator spec="Exchange" tree="@tree" isNarrow="false" weight="3"/>
    <operator spec="WilsonBalding" tree="@tree" weight="3"/>
    <logger fileName="out.log" logEvery="$thin">
      <log idref="LnL"/><log id="root" spec="TreeHeightLogger" tree="@tree"/><log idref="popsize"/><log idref="clockrate"/>
    </logger>
  </run>
</beast>
