<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" gp_index="1" os_index="0" cpuset="0xff" complete_cpuset="0xff" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0xff" allowed_nodeset="0x3">
    <object type="Package" gp_index="2" os_index="0" cpuset="0x55" complete_cpuset="0x55" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" gp_index="3" os_index="0" cpuset="0x55" complete_cpuset="0x55" nodeset="0x1" complete_nodeset="0x1" local_memory="68719476736"/>
      <object type="Core" gp_index="4" os_index="0" cpuset="0x11" complete_cpuset="0x11" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" gp_index="5" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
        <object type="PU" gp_index="6" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Core" gp_index="7" os_index="1" cpuset="0x44" complete_cpuset="0x44" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" gp_index="8" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
        <object type="PU" gp_index="9" os_index="6" cpuset="0x40" complete_cpuset="0x40" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Bridge" gp_index="10" bridge_type="0-1" depth="0" bridge_pci="0000:[12-13]">
        <object type="Bridge" gp_index="11" bridge_type="1-1" depth="1" bridge_pci="0000:[13-13]" pci_busid="0000:12:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
          <object type="PCIDev" gp_index="12" pci_busid="0000:13:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692"/>
        </object>
      </object>
      <object type="Bridge" gp_index="13" bridge_type="0-1" depth="0" bridge_pci="0000:[32-33]">
        <object type="Bridge" gp_index="14" bridge_type="1-1" depth="1" bridge_pci="0000:[33-33]" pci_busid="0000:32:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="3.938462">
          <object type="PCIDev" gp_index="15" pci_busid="0000:33:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="3.938462"/>
        </object>
      </object>
    </object>
    <object type="Package" gp_index="16" os_index="1" cpuset="0xaa" complete_cpuset="0xaa" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" gp_index="17" os_index="1" cpuset="0xaa" complete_cpuset="0xaa" nodeset="0x2" complete_nodeset="0x2" local_memory="68719476736"/>
      <object type="Core" gp_index="18" os_index="0" cpuset="0x22" complete_cpuset="0x22" nodeset="0x2" complete_nodeset="0x2">
        <object type="PU" gp_index="19" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="PU" gp_index="20" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x2" complete_nodeset="0x2"/>
      </object>
      <object type="Core" gp_index="21" os_index="1" cpuset="0x88" complete_cpuset="0x88" nodeset="0x2" complete_nodeset="0x2">
        <object type="PU" gp_index="22" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="PU" gp_index="23" os_index="7" cpuset="0x80" complete_cpuset="0x80" nodeset="0x2" complete_nodeset="0x2"/>
      </object>
      <object type="Bridge" gp_index="24" bridge_type="0-1" depth="0" bridge_pci="0000:[52-53]">
        <object type="Bridge" gp_index="25" bridge_type="1-1" depth="1" bridge_pci="0000:[53-53]" pci_busid="0000:52:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="4.000000">
          <object type="PCIDev" gp_index="26" pci_busid="0000:53:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="4.000000"/>
        </object>
      </object>
      <object type="Bridge" gp_index="27" bridge_type="0-1" depth="0" bridge_pci="0000:[72-73]">
        <object type="Bridge" gp_index="28" bridge_type="1-1" depth="1" bridge_pci="0000:[73-73]" pci_busid="0000:72:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="2.000000">
          <object type="PCIDev" gp_index="29" pci_busid="0000:73:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="2.000000"/>
        </object>
      </object>
    </object>
    <object type="Bridge" gp_index="30" bridge_type="0-1" depth="0" bridge_pci="0000:[93-93]">
      <object type="PCIDev" gp_index="31" pci_busid="0000:93:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="0.000000"/>
    </object>
  </object>
</topology>
