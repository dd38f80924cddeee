<?xml version="1.0"?>
<!-- For benchmarks/dated_peers.py. The operators have BEAUti's default weights, and the priors follow Hyla's. -->
<beast version="1.10.4">
  <taxa id="taxa">$taxa</taxa>
  <alignment id="alignment" dataType="nucleotide">$sequences</alignment>
  <patterns id="patterns"><alignment idref="alignment"/></patterns>
  <constantSize id="constant" units="years">
    <populationSize><parameter id="popsize" value="46" lower="0"/></populationSize>
  </constantSize>
  <coalescentSimulator id="start"><taxa idref="taxa"/><constantSize idref="constant"/></coalescentSimulator>
  <treeModel id="tree">
    <coalescentTree idref="start"/>
    <rootHeight><parameter id="root"/></rootHeight>
    <nodeHeights internalNodes="true"><parameter id="inner"/></nodeHeights>
    <nodeHeights internalNodes="true" rootNode="true"><parameter id="forks"/></nodeHeights>
  </treeModel>
  <strictClockBranchRates id="clock"><rate><parameter id="clockrate" value="0.001" lower="0"/></rate></strictClockBranchRates>
  <HKYModel id="hky">
    <frequencies><frequencyModel dataType="nucleotide">
      <frequencies><parameter id="pi" value="0.25 0.25 0.25 0.25" lower="0" upper="1"/></frequencies>
    </frequencyModel></frequencies>
    <kappa><parameter id="kappa" value="2" lower="0"/></kappa>
  </HKYModel>
  <siteModel id="sites">
    <substitutionModel><HKYModel idref="hky"/></substitutionModel>
    <gammaShape gammaCategories="4"><parameter id="alpha" value="0.5" lower="0"/></gammaShape>
  </siteModel>
  <treeDataLikelihood id="data" useAmbiguities="false">
    <partition><patterns idref="patterns"/><siteModel idref="sites"/></partition>
    <treeModel idref="tree"/><strictClockBranchRates idref="clock"/>
  </treeDataLikelihood>
  <operators id="operators" optimizationSchedule="default">
    <scaleOperator scaleFactor="0.75" weight="1"><parameter idref="kappa"/></scaleOperator>
    <deltaExchange delta="0.01" weight="1"><parameter idref="pi"/></deltaExchange>
    <scaleOperator scaleFactor="0.75" weight="1"><parameter idref="alpha"/></scaleOperator>
    <scaleOperator scaleFactor="0.75" weight="3"><parameter idref="clockrate"/></scaleOperator>
    <upDownOperator scaleFactor="0.75" weight="3">
      <up><parameter idref="forks"/></up><down><parameter idref="clockrate"/></down>
    </upDownOperator>
    <subtreeSlide size="1" gaussian="true" weight="30"><treeModel idref="tree"/></subtreeSlide>
    <narrowExchange weight="30"><treeModel idref="tree"/></narrowExchange>
    <wideExchange weight="3"><treeModel idref="tree"/></wideExchange>
    <wilsonBalding weight="3"><treeModel idref="tree"/></wilsonBalding>
    <scaleOperator scaleFactor="0.75" weight="3"><parameter idref="root"/></scaleOperator>
    <uniformOperator weight="30"><parameter idref="inner"/></uniformOperator>
    <scaleOperator scaleFactor="0.75" weight="3"><parameter idref="popsize"/></scaleOperator>
  </operators>
  <mcmc chainLength="$steps" autoOptimize="true">
    <joint>
      <prior>
        <logNormalPrior mu="0" sigma="1.8" offset="0"><parameter idref="kappa"/></logNormalPrior>
        <dirichletPrior alpha="1" sumsTo="1"><parameter idref="pi"/></dirichletPrior>
        <exponentialPrior mean="1" offset="0"><parameter idref="alpha"/></exponentialPrior>
        <logNormalPrior mu="-7.335" sigma="3" offset="0"><parameter idref="clockrate"/></logNormalPrior>
        <logNormalPrior mu="3.829" sigma="3" offset="0"><parameter idref="popsize"/></logNormalPrior>
        <coalescentLikelihood>
          <model><constantSize idref="constant"/></model><populationTree><treeModel idref="tree"/></populationTree>
        </coalescentLikelihood>
      </prior>
      <likelihood id="LnL"><treeDataLikelihood idref="data"/></likelihood>
    </joint>
    <operators idref="operators"/>
    <log logEvery="$thin" fileName="out.log" overwrite="true">
      <likelihood idref="LnL"/><parameter idref="root"/><parameter idref="popsize"/><parameter idref="clockrate"/>
    </log>
  </mcmc>
</beast>
